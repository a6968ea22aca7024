	.file	"<string>"
	.section	.rodata.cst4,"aM",@progbits,4
	.p2align	2, 0x0
.LCPI0_0:
	.long	1
.LCPI0_1:
	.long	31
.LCPI0_2:
	.long	1717986919
.LCPI0_3:
	.long	10
	.section	.rodata.cst32,"aM",@progbits,32
	.p2align	5, 0x0
.LCPI0_4:
	.long	8
	.long	9
	.long	10
	.long	11
	.long	12
	.long	13
	.long	14
	.long	15
.LCPI0_5:
	.long	0
	.long	1
	.long	2
	.long	3
	.long	4
	.long	5
	.long	6
	.long	7
	.text
	.p2align	4
	.type	body,@function
body:
	pushq	%rbx
	subq	$96, %rsp
	movq	112(%rsp), %rax
	movslq	(%rdi), %rcx
	shlq	$4, %rsi
	cmpq	%rcx, %rsi
	cmovgeq	%rcx, %rsi
	shlq	$4, %rdx
	cmpq	%rcx, %rdx
	cmovgeq	%rcx, %rdx
	movl	%edx, %r8d
	subl	%esi, %r8d
	movl	%edx, %edi
	cmpl	$192, %r8d
	jge	.LBB0_1
.LBB0_2:
	movq	120(%rsp), %r8
	vbroadcastss	.LCPI0_0(%rip), %ymm0
	vmovups	%ymm0, -32(%rsp)
	vbroadcastss	.LCPI0_1(%rip), %ymm0
	vmovups	%ymm0, -64(%rsp)
	vbroadcastss	.LCPI0_2(%rip), %ymm0
	vmovups	%ymm0, -96(%rsp)
	vpbroadcastd	.LCPI0_3(%rip), %ymm0
	vmovdqu	%ymm0, -128(%rsp)
	jmp	.LBB0_3
	.p2align	4
.LBB0_11:
	vmovd	%r9d, %xmm0
	vpbroadcastd	%xmm0, %ymm0
	vpcmpgtd	.LCPI0_5(%rip), %ymm0, %ymm1
	vmovdqu	%ymm1, 64(%rsp)
	vpmaskmovd	(%rax,%rsi,4), %ymm1, %ymm10
	vpcmpgtd	.LCPI0_4(%rip), %ymm0, %ymm15
	vpmaskmovd	32(%rax,%rsi,4), %ymm15, %ymm14
	vpmaskmovd	32(%r8,%rsi,4), %ymm15, %ymm13
	vpmaskmovd	(%r8,%rsi,4), %ymm1, %ymm9
	vpxor	%xmm7, %xmm7, %xmm7
	vpcmpeqd	%ymm7, %ymm9, %ymm1
	vmovdqu	%ymm1, 32(%rsp)
	vpcmpeqd	%ymm7, %ymm13, %ymm12
	vmovups	-32(%rsp), %ymm2
	vblendvps	%ymm12, %ymm2, %ymm13, %ymm0
	vblendvps	%ymm1, %ymm2, %ymm9, %ymm1
	vpcmpeqd	%ymm3, %ymm3, %ymm3
	vpcmpeqd	%ymm3, %ymm13, %ymm5
	vpcmpeqd	%ymm3, %ymm9, %ymm8
	vblendvps	%ymm8, %ymm2, %ymm1, %ymm11
	vblendvps	%ymm5, %ymm2, %ymm0, %ymm6
	vcvtdq2pd	%xmm14, %ymm0
	vextracti128	$1, %ymm14, %xmm1
	vcvtdq2pd	%xmm1, %ymm1
	vcvtdq2pd	%xmm6, %ymm2
	vdivpd	%ymm2, %ymm0, %ymm0
	vextractf128	$1, %ymm6, %xmm2
	vcvtdq2pd	%xmm2, %ymm2
	vdivpd	%ymm2, %ymm1, %ymm1
	vcvtdq2pd	%xmm10, %ymm2
	vcvtdq2pd	%xmm11, %ymm3
	vdivpd	%ymm3, %ymm2, %ymm2
	vextracti128	$1, %ymm10, %xmm3
	vcvtdq2pd	%xmm3, %ymm3
	vextractf128	$1, %ymm11, %xmm4
	vcvtdq2pd	%xmm4, %ymm4
	vdivpd	%ymm4, %ymm3, %ymm3
	vcvttpd2dq	%ymm0, %xmm0
	vcvttpd2dq	%ymm1, %xmm1
	vcvttpd2dq	%ymm2, %xmm2
	vcvttpd2dq	%ymm3, %xmm3
	vinsertf128	$1, %xmm1, %ymm0, %ymm0
	vinsertf128	$1, %xmm3, %ymm2, %ymm1
	vpmulld	%ymm11, %ymm1, %ymm2
	vpmulld	%ymm6, %ymm0, %ymm3
	vpsubd	%ymm3, %ymm14, %ymm3
	vpsubd	%ymm2, %ymm10, %ymm2
	vpcmpeqd	%ymm7, %ymm3, %ymm4
	vpxor	%ymm3, %ymm13, %ymm6
	vblendvps	%ymm4, %ymm3, %ymm6, %ymm11
	vpcmpeqd	%ymm7, %ymm2, %ymm3
	vpxor	%ymm2, %ymm9, %ymm4
	vblendvps	%ymm3, %ymm2, %ymm4, %ymm2
	vmovups	%ymm2, (%rsp)
	vpsubd	%ymm14, %ymm7, %ymm2
	vblendvps	%ymm5, %ymm2, %ymm0, %ymm0
	vpsubd	%ymm10, %ymm7, %ymm2
	vblendvps	%ymm8, %ymm2, %ymm1, %ymm6
	vandnps	%ymm0, %ymm12, %ymm0
	vpshufd	$245, %ymm14, %ymm1
	vmovdqu	-96(%rsp), %ymm4
	vpmuldq	%ymm4, %ymm1, %ymm1
	vpmuldq	%ymm4, %ymm14, %ymm2
	vpshufd	$245, %ymm2, %ymm2
	vpblendd	$170, %ymm1, %ymm2, %ymm1
	vpsrld	$31, %ymm1, %ymm2
	vpsrad	$2, %ymm1, %ymm1
	vpaddd	%ymm2, %ymm1, %ymm1
	vmovdqu	-128(%rsp), %ymm5
	vpmulld	%ymm5, %ymm1, %ymm1
	vpsubd	%ymm1, %ymm14, %ymm1
	vpsrad	$31, %ymm1, %ymm2
	vpand	%ymm5, %ymm2, %ymm2
	vpaddd	%ymm2, %ymm1, %ymm1
	vpaddd	%ymm1, %ymm0, %ymm0
	vpsrad	$31, %ymm11, %ymm1
	vpaddd	%ymm1, %ymm0, %ymm0
	vmovdqu	-64(%rsp), %ymm3
	vpminud	%ymm3, %ymm13, %ymm1
	vpcmpeqd	%ymm1, %ymm13, %ymm1
	vpsllvd	%ymm13, %ymm0, %ymm0
	vpand	%ymm0, %ymm1, %ymm0
	vpmaskmovd	%ymm0, %ymm15, 32(%rax,%rsi,4)
	vmovups	32(%rsp), %ymm0
	vandnps	%ymm6, %ymm0, %ymm0
	vpshufd	$245, %ymm10, %ymm1
	vpmuldq	%ymm4, %ymm1, %ymm1
	vpmuldq	%ymm4, %ymm10, %ymm2
	vpshufd	$245, %ymm2, %ymm2
	vpblendd	$170, %ymm1, %ymm2, %ymm1
	vpsrld	$31, %ymm1, %ymm2
	vpsrad	$2, %ymm1, %ymm1
	vpaddd	%ymm2, %ymm1, %ymm1
	vpmulld	%ymm5, %ymm1, %ymm1
	vpsubd	%ymm1, %ymm10, %ymm1
	vpsrad	$31, %ymm1, %ymm2
	vpand	%ymm5, %ymm2, %ymm2
	vpaddd	%ymm2, %ymm1, %ymm1
	vpaddd	%ymm1, %ymm0, %ymm0
	vmovdqu	(%rsp), %ymm1
	vpsrad	$31, %ymm1, %ymm1
	vpaddd	%ymm1, %ymm0, %ymm0
	vpminud	%ymm3, %ymm9, %ymm1
	vpcmpeqd	%ymm1, %ymm9, %ymm1
	vpsllvd	%ymm9, %ymm0, %ymm0
	vpand	%ymm0, %ymm1, %ymm0
	vmovdqu	64(%rsp), %ymm1
	vpmaskmovd	%ymm0, %ymm1, (%rax,%rsi,4)
.LBB0_12:
	cmpl	%edx, %edi
	movl	%edi, %esi
	movl	%edx, %edi
	jge	.LBB0_13
.LBB0_3:
	movl	%edi, %r11d
	subl	%esi, %r11d
	movl	%r11d, %r9d
	andl	$15, %r9d
	movl	%edi, %r10d
	subl	%r9d, %r10d
	cmpl	$16, %r11d
	jl	.LBB0_8
	leal	-16(%r10), %r11d
	jmp	.LBB0_5
	.p2align	4
.LBB0_7:
	vmovdqu	(%rax,%rbx,4), %ymm10
	vmovdqu	32(%rax,%rbx,4), %ymm11
	vmovdqu	(%r8,%rbx,4), %ymm9
	vmovdqu	32(%r8,%rbx,4), %ymm8
	vpxor	%xmm5, %xmm5, %xmm5
	vpcmpeqd	%ymm5, %ymm8, %ymm6
	vpcmpeqd	%ymm5, %ymm9, %ymm12
	vmovups	-32(%rsp), %ymm0
	vblendvps	%ymm12, %ymm0, %ymm9, %ymm14
	vblendvps	%ymm6, %ymm0, %ymm8, %ymm15
	vpcmpeqd	%ymm1, %ymm1, %ymm1
	vpcmpeqd	%ymm1, %ymm9, %ymm13
	vpcmpeqd	%ymm1, %ymm8, %ymm7
	vblendvps	%ymm7, %ymm0, %ymm15, %ymm15
	vblendvps	%ymm13, %ymm0, %ymm14, %ymm14
	vcvtdq2pd	%xmm10, %ymm2
	vcvtdq2pd	16(%rax,%rbx,4), %ymm3
	vcvtdq2pd	%xmm11, %ymm0
	vcvtdq2pd	%xmm14, %ymm1
	vdivpd	%ymm1, %ymm2, %ymm1
	vextractf128	$1, %ymm14, %xmm2
	vcvtdq2pd	%xmm2, %ymm2
	vdivpd	%ymm2, %ymm3, %ymm2
	vcvtdq2pd	48(%rax,%rbx,4), %ymm3
	vcvtdq2pd	%xmm15, %ymm4
	vdivpd	%ymm4, %ymm0, %ymm0
	vextractf128	$1, %ymm15, %xmm4
	vcvtdq2pd	%xmm4, %ymm4
	vdivpd	%ymm4, %ymm3, %ymm3
	vcvttpd2dq	%ymm1, %xmm1
	vcvttpd2dq	%ymm2, %xmm2
	vcvttpd2dq	%ymm0, %xmm0
	vcvttpd2dq	%ymm3, %xmm3
	vinsertf128	$1, %xmm2, %ymm1, %ymm1
	vinsertf128	$1, %xmm3, %ymm0, %ymm0
	vpmulld	%ymm15, %ymm0, %ymm2
	vpmulld	%ymm14, %ymm1, %ymm3
	vpsubd	%ymm3, %ymm10, %ymm3
	vpsubd	%ymm2, %ymm11, %ymm2
	vpcmpeqd	%ymm5, %ymm3, %ymm4
	vpxor	%ymm3, %ymm9, %ymm14
	vblendvps	%ymm4, %ymm3, %ymm14, %ymm15
	vpcmpeqd	%ymm5, %ymm2, %ymm3
	vpxor	%ymm2, %ymm8, %ymm4
	vblendvps	%ymm3, %ymm2, %ymm4, %ymm14
	vpsubd	%ymm10, %ymm5, %ymm2
	vblendvps	%ymm13, %ymm2, %ymm1, %ymm1
	vpsubd	%ymm11, %ymm5, %ymm2
	vblendvps	%ymm7, %ymm2, %ymm0, %ymm0
	vandnps	%ymm0, %ymm6, %ymm6
	vandnps	%ymm1, %ymm12, %ymm0
	vpshufd	$245, %ymm11, %ymm1
	vmovdqu	-96(%rsp), %ymm3
	vpmuldq	%ymm3, %ymm1, %ymm1
	vpmuldq	%ymm3, %ymm11, %ymm2
	vpshufd	$245, %ymm2, %ymm2
	vpblendd	$170, %ymm1, %ymm2, %ymm1
	vpsrld	$31, %ymm1, %ymm2
	vpsrad	$2, %ymm1, %ymm1
	vpaddd	%ymm2, %ymm1, %ymm1
	vpshufd	$245, %ymm10, %ymm2
	vpmuldq	%ymm3, %ymm2, %ymm2
	vpmuldq	%ymm3, %ymm10, %ymm3
	vpshufd	$245, %ymm3, %ymm3
	vpblendd	$170, %ymm2, %ymm3, %ymm2
	vpsrld	$31, %ymm2, %ymm3
	vpsrad	$2, %ymm2, %ymm2
	vpaddd	%ymm3, %ymm2, %ymm2
	vmovdqu	-128(%rsp), %ymm4
	vpmulld	%ymm4, %ymm2, %ymm2
	vpmulld	%ymm4, %ymm1, %ymm1
	vpsubd	%ymm1, %ymm11, %ymm1
	vpsubd	%ymm2, %ymm10, %ymm2
	vpsrad	$31, %ymm2, %ymm3
	vpand	%ymm4, %ymm3, %ymm3
	vpaddd	%ymm3, %ymm2, %ymm2
	vpaddd	%ymm2, %ymm0, %ymm0
	vpsrad	$31, %ymm15, %ymm2
	vpaddd	%ymm2, %ymm0, %ymm0
	vpsrad	$31, %ymm1, %ymm2
	vpand	%ymm4, %ymm2, %ymm2
	vpaddd	%ymm2, %ymm1, %ymm1
	vpaddd	%ymm1, %ymm6, %ymm1
	vpsrad	$31, %ymm14, %ymm2
	vpaddd	%ymm2, %ymm1, %ymm1
	vmovdqu	-64(%rsp), %ymm3
	vpminud	%ymm3, %ymm9, %ymm2
	vpcmpeqd	%ymm2, %ymm9, %ymm2
	vpsllvd	%ymm9, %ymm0, %ymm0
	vpminud	%ymm3, %ymm8, %ymm3
	vpcmpeqd	%ymm3, %ymm8, %ymm3
	vpsllvd	%ymm8, %ymm1, %ymm1
	vpand	%ymm0, %ymm2, %ymm0
	vpand	%ymm1, %ymm3, %ymm1
	vmovdqu	%ymm0, (%rax,%rbx,4)
	vmovdqu	%ymm1, 32(%rax,%rbx,4)
	leal	16(%rbx), %esi
	cmpl	%r11d, %ebx
	jge	.LBB0_8
.LBB0_5:
	movslq	%esi, %rbx
	cmpl	$1048576, %ecx
	jl	.LBB0_7
	prefetcht0	4096(%rax,%rbx,4)
	prefetcht0	4096(%r8,%rbx,4)
	jmp	.LBB0_7
	.p2align	4
.LBB0_8:
	testl	%r9d, %r9d
	je	.LBB0_12
	movslq	%r10d, %rsi
	cmpl	$1048576, %ecx
	jl	.LBB0_11
	prefetcht0	4096(%rax,%rsi,4)
	prefetcht0	4096(%r8,%rsi,4)
	jmp	.LBB0_11
.LBB0_13:
	addq	$96, %rsp
	popq	%rbx
	vzeroupper
	retq
.LBB0_1:
	leal	(%rax,%rsi,4), %r8d
	negl	%r8d
	andl	$60, %r8d
	shrl	$2, %r8d
	leal	(%rsi,%r8), %edi
	testl	%r8d, %r8d
	cmovel	%edx, %edi
	jmp	.LBB0_2
.Lfunc_end0:
	.size	body, .Lfunc_end0-body

	.globl	cubelet_integers
	.p2align	4
	.type	cubelet_integers,@function
cubelet_integers:
	pushq	%rax
	pushq	32(%rdi)
	pushq	8(%rdi)
	callq	body
	addq	$16, %rsp
	popq	%rax
	retq
.Lfunc_end1:
	.size	cubelet_integers, .Lfunc_end1-cubelet_integers

	.section	".note.GNU-stack","",@progbits
