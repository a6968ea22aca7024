	.file	"<string>"
	.text
	.p2align	4
	.type	record_fault_5,@function
record_fault_5:
	pushq	%rax
	movq	(%rdi), %r11
	testq	%r11, %r11
	je	.LBB0_1
.LBB0_3:
	popq	%rax
	retq
.LBB0_1:
	movl	$1, %r11d
	xorl	%eax, %eax
	lock		cmpxchgq	%r11, (%rdi)
	jne	.LBB0_3
	movq	8(%rdi), %r11
	movq	%rsi, 8(%r11)
	movq	%rdx, 16(%r11)
	movq	%rcx, 24(%r11)
	movq	%r8, 32(%r11)
	movq	%r9, 40(%r11)
	lock		orl	$0, -64(%rsp)
	movq	$1, (%r11)
	popq	%rax
	retq
.Lfunc_end0:
	.size	record_fault_5, .Lfunc_end0-record_fault_5

	.section	.rodata.cst32,"aM",@progbits,32
	.p2align	5, 0x0
.LCPI1_0:
	.long	0
	.long	1
	.long	2
	.long	3
	.long	4
	.long	5
	.long	6
	.long	7
.LCPI1_1:
	.long	8
	.long	9
	.long	10
	.long	11
	.long	12
	.long	13
	.long	14
	.long	15
	.text
	.p2align	4
	.type	body,@function
body:
	pushq	%rbp
	pushq	%r15
	pushq	%r14
	pushq	%r13
	pushq	%r12
	pushq	%rbx
	pushq	%rax
	movq	72(%rsp), %rbx
	movq	64(%rsp), %r14
	movslq	(%rdi), %rcx
	vmovss	8(%rdi), %xmm0
	movl	24(%rdi), %eax
	movl	48(%rdi), %r10d
	shlq	$4, %rsi
	cmpq	%rcx, %rsi
	cmovgeq	%rcx, %rsi
	shlq	$4, %rdx
	cmpq	%rcx, %rdx
	cmovgeq	%rcx, %rdx
	cmpl	%r10d, %esi
	jae	.LBB1_21
	leal	-1(%rdx), %edi
	cmpl	%r10d, %edi
	jae	.LBB1_21
	cmpl	%esi, %edi
	jl	.LBB1_21
	movl	%edi, %r9d
	subl	%esi, %r9d
	js	.LBB1_21
	cmpl	%eax, %esi
	jae	.LBB1_21
	cmpl	%eax, %edi
	jae	.LBB1_21
	cmpl	%esi, %edi
	jl	.LBB1_21
	testl	%r9d, %r9d
	js	.LBB1_21
	movl	%edx, %edi
	subl	%esi, %edi
	movl	%edx, %eax
	cmpl	$192, %edi
	jge	.LBB1_9
.LBB1_10:
	vbroadcastss	%xmm0, %ymm0
	vmovdqa	.LCPI1_0(%rip), %ymm1
	vmovdqa	.LCPI1_1(%rip), %ymm2
	jmp	.LBB1_11
	.p2align	4
.LBB1_19:
	vmovd	%edi, %xmm3
	vpbroadcastd	%xmm3, %ymm3
	vpcmpgtd	%ymm2, %ymm3, %ymm4
	vmaskmovps	32(%r14,%rsi,4), %ymm4, %ymm5
	vpcmpgtd	%ymm1, %ymm3, %ymm3
	vmaskmovps	(%r14,%rsi,4), %ymm3, %ymm6
	vmaskmovps	32(%rbx,%rsi,4), %ymm4, %ymm7
	vmaskmovps	(%rbx,%rsi,4), %ymm3, %ymm8
	vfmadd213ps	%ymm6, %ymm0, %ymm8
	vfmadd213ps	%ymm5, %ymm0, %ymm7
	vmaskmovps	%ymm7, %ymm4, 32(%r14,%rsi,4)
	vmaskmovps	%ymm8, %ymm3, (%r14,%rsi,4)
.LBB1_20:
	cmpl	%edx, %eax
	movl	%eax, %esi
	movl	%edx, %eax
	jge	.LBB1_30
.LBB1_11:
	movl	%eax, %r9d
	subl	%esi, %r9d
	movl	%r9d, %edi
	andl	$15, %edi
	movl	%eax, %r8d
	subl	%edi, %r8d
	cmpl	$16, %r9d
	jl	.LBB1_16
	leal	-16(%r8), %r9d
	jmp	.LBB1_13
	.p2align	4
.LBB1_15:
	vmovups	(%rbx,%r10,4), %ymm3
	vmovups	32(%rbx,%r10,4), %ymm4
	vfmadd213ps	32(%r14,%r10,4), %ymm0, %ymm4
	vfmadd213ps	(%r14,%r10,4), %ymm0, %ymm3
	vmovups	%ymm3, (%r14,%r10,4)
	vmovups	%ymm4, 32(%r14,%r10,4)
	leal	16(%r10), %esi
	cmpl	%r9d, %r10d
	jge	.LBB1_16
.LBB1_13:
	movslq	%esi, %r10
	cmpl	$2097152, %ecx
	jl	.LBB1_15
	prefetcht0	4096(%r14,%r10,4)
	prefetcht0	4096(%rbx,%r10,4)
	jmp	.LBB1_15
	.p2align	4
.LBB1_16:
	testl	%edi, %edi
	je	.LBB1_20
	movslq	%r8d, %rsi
	cmpl	$2097152, %ecx
	jl	.LBB1_19
	prefetcht0	4096(%r14,%rsi,4)
	prefetcht0	4096(%rbx,%rsi,4)
	jmp	.LBB1_19
.LBB1_9:
	leal	(%r14,%rsi,4), %edi
	negl	%edi
	andl	$60, %edi
	shrl	$2, %edi
	leal	(%rsi,%rdi), %eax
	testl	%edi, %edi
	cmovel	%edx, %eax
	jmp	.LBB1_10
.LBB1_23:
	movl	%esi, %ecx
	movq	%r8, %rdi
	movq	%rsi, %r12
	xorl	%esi, %esi
	movq	%rdx, %r13
	xorl	%edx, %edx
	movq	%r8, %rbp
	movq	%r10, %r8
	movq	%rcx, %r9
	callq	record_fault_5
	movq	%rbp, %r8
	movq	%r12, %rsi
	movq	%r13, %rdx
	vxorps	%xmm1, %xmm1, %xmm1
	cmpl	%eax, %esi
	jb	.LBB1_25
.LBB1_26:
	movl	%esi, %ecx
	movq	%rdx, %r12
	movl	$1, %edx
	movq	%r8, %rdi
	movq	%rsi, %r13
	xorl	%esi, %esi
	movq	%r8, %rbp
	movq	%rax, %r8
	movq	%rcx, %r9
	callq	record_fault_5
	movq	%rbp, %r8
	movq	%r13, %rsi
	movq	%r12, %rdx
	vxorps	%xmm2, %xmm2, %xmm2
	cmpl	%r10d, %esi
	jb	.LBB1_28
	jmp	.LBB1_29
.LBB1_21:
	movslq	%esi, %r15
	cmpl	%r10d, %esi
	jae	.LBB1_23
	vmovss	(%r14,%r15,4), %xmm1
	cmpl	%eax, %esi
	jae	.LBB1_26
.LBB1_25:
	vmovss	(%rbx,%r15,4), %xmm2
	cmpl	%r10d, %esi
	jae	.LBB1_29
.LBB1_28:
	vfmadd213ss	%xmm1, %xmm0, %xmm2
	vmovss	%xmm2, (%r14,%r15,4)
.LBB1_29:
	incl	%esi
	cmpl	%edx, %esi
	jl	.LBB1_21
.LBB1_30:
	addq	$8, %rsp
	popq	%rbx
	popq	%r12
	popq	%r13
	popq	%r14
	popq	%r15
	popq	%rbp
	vzeroupper
	retq
.Lfunc_end1:
	.size	body, .Lfunc_end1-body

	.globl	cubelet_saxpy
	.p2align	4
	.type	cubelet_saxpy,@function
cubelet_saxpy:
	pushq	%rax
	pushq	16(%rdi)
	pushq	40(%rdi)
	callq	body
	addq	$16, %rsp
	popq	%rax
	retq
.Lfunc_end2:
	.size	cubelet_saxpy, .Lfunc_end2-cubelet_saxpy

	.section	".note.GNU-stack","",@progbits
