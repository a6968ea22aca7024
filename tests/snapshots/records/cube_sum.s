	.file	"<string>"
	.section	.rodata.cst4,"aM",@progbits,4
	.p2align	2, 0x0
.LCPI0_0:
	.long	0x80000000
	.text
	.globl	fill_0
	.p2align	4
	.type	fill_0,@function
fill_0:
	xorl	%eax, %eax
	vbroadcastss	.LCPI0_0(%rip), %ymm0
	.p2align	4
.LBB0_1:
	vmovups	%ymm0, 32(%rdi,%rax)
	vmovups	%ymm0, (%rdi,%rax)
	addq	$64, %rax
	cmpq	%rsi, %rax
	jb	.LBB0_1
	vzeroupper
	retq
.Lfunc_end0:
	.size	fill_0, .Lfunc_end0-fill_0

	.section	.rodata.cst4,"aM",@progbits,4
	.p2align	2, 0x0
.LCPI1_0:
	.long	2147483648
	.text
	.globl	merge_0
	.p2align	4
	.type	merge_0,@function
merge_0:
	testq	%rcx, %rcx
	je	.LBB1_6
	xorl	%r8d, %r8d
	jmp	.LBB1_2
	.p2align	4
.LBB1_5:
	addq	$4, %r8
	cmpq	%rdx, %r8
	jae	.LBB1_10
.LBB1_2:
	vmovd	(%rsi,%r8), %xmm0
	vmovd	%xmm0, %eax
	negl	%eax
	jo	.LBB1_5
	movl	(%rdi,%r8), %ecx
	.p2align	4
.LBB1_4:
	vmovd	%ecx, %xmm1
	vaddss	%xmm0, %xmm1, %xmm1
	vmovd	%xmm1, %r9d
	movl	%ecx, %eax
	lock		cmpxchgl	%r9d, (%rdi,%r8)
	cmpl	%ecx, %eax
	movl	%eax, %ecx
	jne	.LBB1_4
	jmp	.LBB1_5
.LBB1_6:
	xorl	%eax, %eax
	vpbroadcastd	.LCPI1_0(%rip), %ymm0
	vpxor	%xmm1, %xmm1, %xmm1
	jmp	.LBB1_7
	.p2align	4
.LBB1_9:
	addq	$64, %rax
	cmpq	%rdx, %rax
	jae	.LBB1_10
.LBB1_7:
	vmovdqu	(%rsi,%rax), %ymm2
	vmovdqu	32(%rsi,%rax), %ymm5
	vpcmpgtd	%ymm0, %ymm2, %ymm3
	vpcmpgtd	%ymm0, %ymm5, %ymm4
	vpcmpgtd	%ymm4, %ymm1, %ymm6
	vpcmpgtd	%ymm3, %ymm1, %ymm7
	vpackssdw	%ymm6, %ymm7, %ymm6
	vpmovmskb	%ymm6, %ecx
	testl	%ecx, %ecx
	je	.LBB1_9
	vmaskmovps	(%rdi,%rax), %ymm3, %ymm6
	vmaskmovps	32(%rdi,%rax), %ymm4, %ymm7
	vaddps	%ymm5, %ymm7, %ymm5
	vaddps	%ymm2, %ymm6, %ymm2
	vmaskmovps	%ymm2, %ymm3, (%rdi,%rax)
	vmaskmovps	%ymm5, %ymm4, 32(%rdi,%rax)
	jmp	.LBB1_9
.LBB1_10:
	vzeroupper
	retq
.Lfunc_end1:
	.size	merge_0, .Lfunc_end1-merge_0

	.section	.rodata.cst32,"aM",@progbits,32
	.p2align	5, 0x0
.LCPI2_0:
	.long	16
	.long	17
	.long	18
	.long	19
	.long	20
	.long	21
	.long	22
	.long	23
.LCPI2_1:
	.long	0
	.long	1
	.long	2
	.long	3
	.long	4
	.long	5
	.long	6
	.long	7
.LCPI2_2:
	.long	24
	.long	25
	.long	26
	.long	27
	.long	28
	.long	29
	.long	30
	.long	31
.LCPI2_3:
	.long	8
	.long	9
	.long	10
	.long	11
	.long	12
	.long	13
	.long	14
	.long	15
	.section	.rodata.cst4,"aM",@progbits,4
	.p2align	2, 0x0
.LCPI2_4:
	.long	0x80000000
	.text
	.p2align	4
	.type	body,@function
body:
	pushq	%rbp
	pushq	%r15
	pushq	%r14
	pushq	%rbx
	movq	56(%rsp), %r8
	movq	48(%rsp), %r9
	movq	40(%rsp), %r10
	movq	72(%rdi), %rbx
	movq	80(%rdi), %r11
	movl	%esi, %r14d
	shll	$6, %r14d
	vmovdqa	.LCPI2_0(%rip), %ymm0
	vmovdqa	.LCPI2_1(%rip), %ymm1
	vmovdqa	.LCPI2_2(%rip), %ymm2
	vmovdqa	.LCPI2_3(%rip), %ymm3
	vpxor	%xmm4, %xmm4, %xmm4
	vbroadcastss	.LCPI2_4(%rip), %ymm5
	jmp	.LBB2_1
	.p2align	4
.LBB2_10:
	incq	%rsi
	addl	$64, %r14d
	cmpq	%rdx, %rsi
	jge	.LBB2_11
.LBB2_1:
	xorl	%eax, %eax
	xorl	%ecx, %ecx
	.p2align	4
.LBB2_2:
	leal	(%r14,%rax), %ebp
	movslq	%ebp, %r15
	vmovups	(%r10,%r15,4), %ymm6
	vmovups	32(%r10,%r15,4), %ymm7
	vaddps	96(%r10,%r15,4), %ymm7, %ymm7
	vaddps	64(%r10,%r15,4), %ymm6, %ymm6
	vaddps	%ymm7, %ymm6, %ymm6
	vextractf128	$1, %ymm6, %xmm7
	vaddps	%xmm7, %xmm6, %xmm6
	vshufpd	$1, %xmm6, %xmm6, %xmm7
	vaddps	%xmm7, %xmm6, %xmm6
	vmovshdup	%xmm6, %xmm7
	vaddss	%xmm7, %xmm6, %xmm6
	movl	%eax, %ebp
	sarl	$5, %ebp
	movslq	%ebp, %r15
	vmovss	%xmm6, (%r9,%r15,4)
	incq	%rcx
	addl	$32, %eax
	cmpq	$2, %rcx
	jl	.LBB2_2
	xorl	%r15d, %r15d
	jmp	.LBB2_4
	.p2align	4
.LBB2_6:
	vaddss	(%r8), %xmm6, %xmm6
	vmovss	%xmm6, (%r8)
.LBB2_9:
	incq	%r15
	cmpq	$2, %r15
	movl	$1, %r15d
	jge	.LBB2_10
.LBB2_4:
	movl	%r15d, %eax
	shll	$5, %eax
	movl	%eax, %ecx
	negl	%ecx
	cmpl	$31, %ecx
	ja	.LBB2_9
	incq	%r11
	vmovss	(%r9), %xmm6
	vaddss	4(%r9), %xmm6, %xmm6
	vbroadcastss	%xmm6, %ymm6
	vmovd	%eax, %xmm7
	vpbroadcastd	%xmm7, %ymm7
	vpaddd	%ymm0, %ymm7, %ymm8
	vpaddd	%ymm1, %ymm7, %ymm9
	vpaddd	%ymm2, %ymm7, %ymm10
	vpaddd	%ymm3, %ymm7, %ymm7
	vpcmpeqd	%ymm4, %ymm7, %ymm7
	vpcmpeqd	%ymm4, %ymm10, %ymm10
	vpcmpeqd	%ymm4, %ymm9, %ymm9
	vpcmpeqd	%ymm4, %ymm8, %ymm8
	vblendvps	%ymm8, %ymm6, %ymm5, %ymm8
	vblendvps	%ymm9, %ymm6, %ymm5, %ymm9
	vblendvps	%ymm10, %ymm6, %ymm5, %ymm10
	vaddps	%ymm8, %ymm9, %ymm8
	vblendvps	%ymm7, %ymm6, %ymm5, %ymm6
	vaddps	%ymm6, %ymm10, %ymm6
	vaddps	%ymm6, %ymm8, %ymm6
	vextractf128	$1, %ymm6, %xmm7
	vaddps	%xmm7, %xmm6, %xmm6
	vshufpd	$1, %xmm6, %xmm6, %xmm7
	vaddps	%xmm7, %xmm6, %xmm6
	vmovshdup	%xmm6, %xmm7
	vaddss	%xmm7, %xmm6, %xmm6
	testq	%rbx, %rbx
	jne	.LBB2_6
	movl	(%r8), %ecx
	.p2align	4
.LBB2_8:
	vmovd	%ecx, %xmm7
	vaddss	%xmm6, %xmm7, %xmm7
	vmovd	%xmm7, %ebp
	movl	%ecx, %eax
	lock		cmpxchgl	%ebp, (%r8)
	cmpl	%ecx, %eax
	movl	%eax, %ecx
	jne	.LBB2_8
	jmp	.LBB2_9
.LBB2_11:
	movq	%r11, 80(%rdi)
	popq	%rbx
	popq	%r14
	popq	%r15
	popq	%rbp
	vzeroupper
	retq
.Lfunc_end2:
	.size	body, .Lfunc_end2-body

	.globl	cubelet_cube_sum
	.p2align	4
	.type	cubelet_cube_sum,@function
cubelet_cube_sum:
	pushq	%rax
	leaq	128(%rcx), %rax
	subq	$8, %rsp
	pushq	48(%rdi)
	pushq	%rax
	pushq	24(%rdi)
	callq	body
	addq	$32, %rsp
	popq	%rax
	retq
.Lfunc_end3:
	.size	cubelet_cube_sum, .Lfunc_end3-cubelet_cube_sum

	.section	".note.GNU-stack","",@progbits
