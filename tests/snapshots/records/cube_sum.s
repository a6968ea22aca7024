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

	.section	.rodata.cst4,"aM",@progbits,4
	.p2align	2, 0x0
.LCPI2_0:
	.long	0x80000000
	.section	.rodata.cst32,"aM",@progbits,32
	.p2align	5, 0x0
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
	.long	8
	.long	9
	.long	10
	.long	11
	.long	12
	.long	13
	.long	14
	.long	15
.LCPI2_3:
	.long	16
	.long	17
	.long	18
	.long	19
	.long	20
	.long	21
	.long	22
	.long	23
.LCPI2_4:
	.long	24
	.long	25
	.long	26
	.long	27
	.long	28
	.long	29
	.long	30
	.long	31
	.text
	.p2align	4
	.type	body,@function
body:
	pushq	%rbp
	pushq	%r15
	pushq	%r14
	pushq	%r12
	pushq	%rbx
	movq	64(%rsp), %r9
	movq	56(%rsp), %rcx
	movq	48(%rsp), %r10
	movq	72(%rdi), %rax
	movq	80(%rdi), %r8
	movl	%esi, %r11d
	shll	$6, %r11d
	vbroadcastss	.LCPI2_0(%rip), %ymm0
	xorl	%ebx, %ebx
	vmovdqa	.LCPI2_1(%rip), %ymm3
	vmovdqa	.LCPI2_2(%rip), %ymm6
	vmovdqa	.LCPI2_3(%rip), %ymm7
	vmovdqa	.LCPI2_4(%rip), %ymm8
	vpxor	%xmm9, %xmm9, %xmm9
	vmovaps	%ymm0, %ymm1
	vmovaps	%ymm0, %ymm2
	vmovaps	%ymm0, %ymm4
	vmovaps	%ymm0, %ymm5
	jmp	.LBB2_1
	.p2align	4
.LBB2_7:
	incq	%rsi
	addl	$64, %r11d
	cmpq	%rdx, %rsi
	jge	.LBB2_8
.LBB2_1:
	xorl	%r14d, %r14d
	xorl	%r15d, %r15d
	.p2align	4
.LBB2_2:
	leal	(%r11,%r14), %ebp
	movslq	%ebp, %r12
	vmovups	(%r10,%r12,4), %ymm10
	vmovups	32(%r10,%r12,4), %ymm11
	vaddps	96(%r10,%r12,4), %ymm11, %ymm11
	vaddps	64(%r10,%r12,4), %ymm10, %ymm10
	vaddps	%ymm11, %ymm10, %ymm10
	vextractf128	$1, %ymm10, %xmm11
	vaddps	%xmm11, %xmm10, %xmm10
	vshufpd	$1, %xmm10, %xmm10, %xmm11
	vaddps	%xmm11, %xmm10, %xmm10
	vmovshdup	%xmm10, %xmm11
	vaddss	%xmm11, %xmm10, %xmm10
	movl	%r14d, %ebp
	sarl	$5, %ebp
	movslq	%ebp, %r12
	vmovss	%xmm10, (%rcx,%r12,4)
	incq	%r15
	addl	$32, %r14d
	cmpq	$2, %r15
	jl	.LBB2_2
	xorl	%r14d, %r14d
	jmp	.LBB2_4
	.p2align	4
.LBB2_6:
	incq	%r14
	cmpq	$2, %r14
	movl	$1, %r14d
	jge	.LBB2_7
.LBB2_4:
	movl	%r14d, %ebp
	shll	$5, %ebp
	movl	%ebp, %r15d
	negl	%r15d
	cmpl	$31, %r15d
	ja	.LBB2_6
	vmovss	(%rcx), %xmm10
	vaddss	4(%rcx), %xmm10, %xmm10
	vbroadcastss	%xmm10, %ymm10
	vmovd	%ebp, %xmm11
	vpbroadcastd	%xmm11, %ymm11
	vpaddd	%ymm3, %ymm11, %ymm12
	vpaddd	%ymm6, %ymm11, %ymm13
	vpaddd	%ymm7, %ymm11, %ymm14
	vpaddd	%ymm8, %ymm11, %ymm11
	vpcmpeqd	%ymm9, %ymm14, %ymm14
	vpcmpeqd	%ymm9, %ymm13, %ymm13
	vpcmpeqd	%ymm9, %ymm12, %ymm12
	vblendvps	%ymm12, %ymm10, %ymm0, %ymm12
	vblendvps	%ymm13, %ymm10, %ymm0, %ymm13
	vblendvps	%ymm14, %ymm10, %ymm0, %ymm14
	vpcmpeqd	%ymm9, %ymm11, %ymm11
	vblendvps	%ymm11, %ymm10, %ymm0, %ymm10
	vaddps	%ymm5, %ymm10, %ymm5
	vaddps	%ymm4, %ymm14, %ymm4
	vaddps	%ymm2, %ymm13, %ymm2
	vaddps	%ymm1, %ymm12, %ymm1
	movb	$1, %bl
	jmp	.LBB2_6
.LBB2_8:
	testb	%bl, %bl
	je	.LBB2_13
	incq	%r8
	vaddps	%ymm4, %ymm1, %ymm0
	vaddps	%ymm5, %ymm2, %ymm1
	vaddps	%ymm1, %ymm0, %ymm0
	vextractf128	$1, %ymm0, %xmm1
	vaddps	%xmm1, %xmm0, %xmm0
	vshufpd	$1, %xmm0, %xmm0, %xmm1
	vaddps	%xmm1, %xmm0, %xmm0
	vmovshdup	%xmm0, %xmm1
	vaddss	%xmm1, %xmm0, %xmm0
	testq	%rax, %rax
	je	.LBB2_11
	vaddss	(%r9), %xmm0, %xmm0
	vmovss	%xmm0, (%r9)
.LBB2_13:
	movq	%r8, 80(%rdi)
	popq	%rbx
	popq	%r12
	popq	%r14
	popq	%r15
	popq	%rbp
	vzeroupper
	retq
.LBB2_11:
	movl	(%r9), %ecx
.LBB2_12:
	vmovd	%ecx, %xmm1
	vaddss	%xmm0, %xmm1, %xmm1
	vmovd	%xmm1, %edx
	movl	%ecx, %eax
	lock		cmpxchgl	%edx, (%r9)
	cmpl	%ecx, %eax
	movl	%eax, %ecx
	jne	.LBB2_12
	jmp	.LBB2_13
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
