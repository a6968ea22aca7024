	.file	"<string>"
	.text
	.p2align	4
	.type	record_fault_84444,@function
record_fault_84444:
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
	movl	%edx, %eax
	movq	%rax, 16(%r11)
	movl	%ecx, %eax
	movq	%rax, 24(%r11)
	movl	%r8d, %eax
	movq	%rax, 32(%r11)
	movl	%r9d, %eax
	movq	%rax, 40(%r11)
	lock		orl	$0, -64(%rsp)
	movq	$1, (%r11)
	popq	%rax
	retq
.Lfunc_end0:
	.size	record_fault_84444, .Lfunc_end0-record_fault_84444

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
	pushq	%r15
	pushq	%r14
	pushq	%r13
	pushq	%r12
	pushq	%rbx
	movq	%rsi, %rcx
	movq	56(%rsp), %rbx
	movq	48(%rsp), %r14
	movslq	(%rdi), %rsi
	vmovss	8(%rdi), %xmm0
	movl	24(%rdi), %eax
	movl	48(%rdi), %r10d
	shlq	$4, %rcx
	cmpq	%rsi, %rcx
	cmovgeq	%rsi, %rcx
	shlq	$4, %rdx
	cmpq	%rsi, %rdx
	cmovgeq	%rsi, %rdx
	cmpl	%r10d, %ecx
	jae	.LBB1_21
	leal	-1(%rdx), %edi
	cmpl	%r10d, %edi
	jae	.LBB1_21
	cmpl	%ecx, %edi
	jl	.LBB1_21
	movl	%edi, %r9d
	subl	%ecx, %r9d
	js	.LBB1_21
	cmpl	%eax, %ecx
	jae	.LBB1_21
	cmpl	%eax, %edi
	jae	.LBB1_21
	cmpl	%ecx, %edi
	jl	.LBB1_21
	testl	%r9d, %r9d
	js	.LBB1_21
	movl	%edx, %edi
	subl	%ecx, %edi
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
	vmaskmovps	32(%r14,%rcx,4), %ymm4, %ymm5
	vpcmpgtd	%ymm1, %ymm3, %ymm3
	vmaskmovps	(%r14,%rcx,4), %ymm3, %ymm6
	vmaskmovps	32(%rbx,%rcx,4), %ymm4, %ymm7
	vmaskmovps	(%rbx,%rcx,4), %ymm3, %ymm8
	vfmadd213ps	%ymm6, %ymm0, %ymm8
	vfmadd213ps	%ymm5, %ymm0, %ymm7
	vmaskmovps	%ymm7, %ymm4, 32(%r14,%rcx,4)
	vmaskmovps	%ymm8, %ymm3, (%r14,%rcx,4)
.LBB1_20:
	cmpl	%edx, %eax
	movl	%eax, %ecx
	movl	%edx, %eax
	jge	.LBB1_30
.LBB1_11:
	movl	%eax, %r9d
	subl	%ecx, %r9d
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
	leal	16(%r10), %ecx
	cmpl	%r9d, %r10d
	jge	.LBB1_16
.LBB1_13:
	movslq	%ecx, %r10
	cmpl	$1048576, %esi
	jl	.LBB1_15
	prefetcht0	4096(%r14,%r10,4)
	prefetcht0	4096(%rbx,%r10,4)
	jmp	.LBB1_15
	.p2align	4
.LBB1_16:
	testl	%edi, %edi
	je	.LBB1_20
	movslq	%r8d, %rcx
	cmpl	$1048576, %esi
	jl	.LBB1_19
	prefetcht0	4096(%r14,%rcx,4)
	prefetcht0	4096(%rbx,%rcx,4)
	jmp	.LBB1_19
.LBB1_9:
	leal	(%r14,%rcx,4), %edi
	negl	%edi
	andl	$60, %edi
	shrl	$2, %edi
	leal	(%rcx,%rdi), %eax
	testl	%edi, %edi
	cmovel	%edx, %eax
	jmp	.LBB1_10
.LBB1_23:
	movq	%r8, %rdi
	xorl	%esi, %esi
	movq	%rdx, %r12
	xorl	%edx, %edx
	movq	%r8, %r13
	movl	%r10d, %r8d
	movl	%ecx, %r9d
	callq	record_fault_84444
	movq	%r13, %r8
	movq	%r12, %rdx
	vxorps	%xmm1, %xmm1, %xmm1
	cmpl	%eax, %ecx
	jb	.LBB1_25
.LBB1_26:
	movq	%r8, %rdi
	xorl	%esi, %esi
	movq	%rdx, %r12
	movl	$1, %edx
	movq	%r8, %r13
	movl	%eax, %r8d
	movl	%ecx, %r9d
	callq	record_fault_84444
	movq	%r13, %r8
	movq	%r12, %rdx
	vxorps	%xmm2, %xmm2, %xmm2
	cmpl	%r10d, %ecx
	jb	.LBB1_28
	jmp	.LBB1_29
.LBB1_21:
	movslq	%ecx, %r15
	cmpl	%r10d, %ecx
	jae	.LBB1_23
	vmovss	(%r14,%r15,4), %xmm1
	cmpl	%eax, %ecx
	jae	.LBB1_26
.LBB1_25:
	vmovss	(%rbx,%r15,4), %xmm2
	cmpl	%r10d, %ecx
	jae	.LBB1_29
.LBB1_28:
	vfmadd213ss	%xmm1, %xmm0, %xmm2
	vmovss	%xmm2, (%r14,%r15,4)
.LBB1_29:
	incl	%ecx
	cmpl	%edx, %ecx
	jl	.LBB1_21
.LBB1_30:
	popq	%rbx
	popq	%r12
	popq	%r13
	popq	%r14
	popq	%r15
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
