	.file	"<string>"
	.section	.rodata.cst32,"aM",@progbits,32
	.p2align	5, 0x0
.LCPI0_0:
	.long	0
	.long	1
	.long	2
	.long	3
	.long	4
	.long	5
	.long	6
	.long	7
.LCPI0_1:
	.long	8
	.long	9
	.long	10
	.long	11
	.long	12
	.long	13
	.long	14
	.long	15
.LCPI0_2:
	.long	16
	.long	17
	.long	18
	.long	19
	.long	20
	.long	21
	.long	22
	.long	23
.LCPI0_3:
	.long	24
	.long	25
	.long	26
	.long	27
	.long	28
	.long	29
	.long	30
	.long	31
	.section	.rodata.cst4,"aM",@progbits,4
	.p2align	2, 0x0
.LCPI0_4:
	.long	0x80000000
.LCPI0_5:
	.long	0x4b400000
.LCPI0_6:
	.long	0xbfb8aa3b
.LCPI0_7:
	.long	0xbf317218
.LCPI0_8:
	.long	0x3102e308
.LCPI0_9:
	.long	0x3c091cd2
.LCPI0_10:
	.long	0x3ab528ff
.LCPI0_11:
	.long	0x3d2aac57
.LCPI0_12:
	.long	0x3e2aaa49
.LCPI0_13:
	.long	0x3efffffe
.LCPI0_14:
	.long	0x3f800000
.LCPI0_15:
	.long	0x7fffffff
.LCPI0_16:
	.long	0x42ae0000
.LCPI0_17:
	.long	0xc2d20000
.LCPI0_18:
	.long	0x42b40000
.LCPI0_19:
	.long	0x4b4000fe
.LCPI0_20:
	.long	0x3fb8aa3b
.LCPI0_21:
	.long	4286578688
	.text
	.p2align	4
	.type	body,@function
body:
	subq	$360, %rsp
	movq	368(%rsp), %rax
	movslq	(%rdi), %rcx
	shlq	$5, %rsi
	cmpq	%rcx, %rsi
	cmovgeq	%rcx, %rsi
	shlq	$5, %rdx
	cmpq	%rcx, %rdx
	cmovgeq	%rcx, %rdx
	movl	%edx, %r8d
	subl	%esi, %r8d
	movl	%edx, %edi
	cmpl	$384, %r8d
	jge	.LBB0_1
.LBB0_2:
	movl	$32, %r8d
	vbroadcastss	.LCPI0_4(%rip), %ymm0
	vmovups	%ymm0, 32(%rsp)
	vbroadcastss	.LCPI0_7(%rip), %ymm14
	vbroadcastss	.LCPI0_8(%rip), %ymm5
	vbroadcastss	.LCPI0_15(%rip), %ymm0
	vmovups	%ymm0, 192(%rsp)
	.p2align	4
.LBB0_3:
	movl	%edi, %r9d
	subl	%esi, %r9d
	cmpl	$32, %r9d
	cmovgel	%r8d, %r9d
	movslq	%esi, %r10
	cmpl	$2097152, %ecx
	jl	.LBB0_5
	prefetcht0	4096(%rax,%r10,4)
	prefetcht0	4160(%rax,%r10,4)
.LBB0_5:
	vmovd	%r9d, %xmm0
	cmpl	$32, %r9d
	vmovdqa	%xmm0, -32(%rsp)
	vmovaps	%ymm5, %ymm2
	jl	.LBB0_7
	vmovups	(%rax,%r10,4), %ymm5
	vmovups	32(%rax,%r10,4), %ymm0
	vmovups	%ymm0, -128(%rsp)
	vmovups	64(%rax,%r10,4), %ymm0
	vmovups	%ymm0, -96(%rsp)
	vmovups	96(%rax,%r10,4), %ymm0
	vmovups	%ymm0, (%rsp)
.LBB0_8:
	vmovups	%ymm5, -64(%rsp)
	vbroadcastss	.LCPI0_6(%rip), %ymm4
	vmovaps	%ymm4, %ymm3
	vbroadcastss	.LCPI0_5(%rip), %ymm1
	vfmadd213ps	%ymm1, %ymm5, %ymm3
	vmovaps	%ymm4, %ymm0
	vmovups	-128(%rsp), %ymm10
	vfmadd213ps	%ymm1, %ymm10, %ymm0
	vmovaps	%ymm4, %ymm5
	vmovups	-96(%rsp), %ymm12
	vfmadd213ps	%ymm1, %ymm12, %ymm5
	vmovups	%ymm12, -96(%rsp)
	vmovups	(%rsp), %ymm8
	vfmadd213ps	%ymm1, %ymm8, %ymm4
	vsubps	%ymm1, %ymm4, %ymm7
	vsubps	%ymm1, %ymm5, %ymm11
	vsubps	%ymm1, %ymm0, %ymm13
	vsubps	%ymm1, %ymm3, %ymm15
	vmovaps	%ymm14, %ymm6
	vfmsub213ps	-64(%rsp), %ymm15, %ymm6
	vmovaps	%ymm14, %ymm9
	vfmsub213ps	%ymm10, %ymm13, %ymm9
	vmovaps	%ymm14, %ymm1
	vfmsub213ps	%ymm12, %ymm11, %ymm1
	vmovaps	%ymm14, %ymm12
	vfmsub213ps	%ymm8, %ymm7, %ymm12
	vfmadd231ps	%ymm7, %ymm2, %ymm12
	vfmadd231ps	%ymm11, %ymm2, %ymm1
	vfmadd231ps	%ymm13, %ymm2, %ymm9
	vfmadd231ps	%ymm15, %ymm2, %ymm6
	vbroadcastss	.LCPI0_10(%rip), %ymm15
	vmovaps	%ymm15, %ymm13
	vbroadcastss	.LCPI0_9(%rip), %ymm2
	vfmadd213ps	%ymm2, %ymm6, %ymm13
	vmovaps	%ymm15, %ymm11
	vfmadd213ps	%ymm2, %ymm9, %ymm11
	vmovaps	%ymm15, %ymm7
	vfmadd213ps	%ymm2, %ymm1, %ymm7
	vfmadd213ps	%ymm2, %ymm12, %ymm15
	vbroadcastss	.LCPI0_11(%rip), %ymm14
	vfmadd213ps	%ymm14, %ymm12, %ymm15
	vfmadd213ps	%ymm14, %ymm1, %ymm7
	vfmadd213ps	%ymm14, %ymm9, %ymm11
	vfmadd213ps	%ymm14, %ymm6, %ymm13
	vbroadcastss	.LCPI0_12(%rip), %ymm14
	vfmadd213ps	%ymm14, %ymm6, %ymm13
	vfmadd213ps	%ymm14, %ymm9, %ymm11
	vfmadd213ps	%ymm14, %ymm1, %ymm7
	vfmadd213ps	%ymm14, %ymm12, %ymm15
	vbroadcastss	.LCPI0_13(%rip), %ymm14
	vfmadd213ps	%ymm14, %ymm12, %ymm15
	vfmadd213ps	%ymm14, %ymm1, %ymm7
	vfmadd213ps	%ymm14, %ymm9, %ymm11
	vfmadd213ps	%ymm14, %ymm6, %ymm13
	vbroadcastss	.LCPI0_14(%rip), %ymm14
	vfmadd213ps	%ymm14, %ymm6, %ymm13
	vfmadd213ps	%ymm14, %ymm9, %ymm11
	vfmadd213ps	%ymm14, %ymm1, %ymm7
	vfmadd213ps	%ymm14, %ymm12, %ymm15
	vfmadd213ps	%ymm14, %ymm12, %ymm15
	vfmadd213ps	%ymm14, %ymm1, %ymm7
	vfmadd213ps	%ymm14, %ymm9, %ymm11
	vfmadd213ps	%ymm14, %ymm6, %ymm13
	vpslld	$23, %ymm4, %ymm1
	vpaddd	%ymm1, %ymm15, %ymm12
	vpslld	$23, %ymm5, %ymm1
	vpaddd	%ymm1, %ymm7, %ymm15
	vpslld	$23, %ymm0, %ymm0
	vpaddd	%ymm0, %ymm11, %ymm4
	vpslld	$23, %ymm3, %ymm1
	vpaddd	%ymm1, %ymm13, %ymm0
	vmovups	-64(%rsp), %ymm13
	vmovups	192(%rsp), %ymm6
	vandps	%ymm6, %ymm10, %ymm1
	vandps	%ymm6, %ymm8, %ymm7
	vandps	%ymm6, %ymm13, %ymm5
	vandps	-96(%rsp), %ymm6, %ymm6
	vbroadcastss	.LCPI0_16(%rip), %ymm11
	vcmpleps	%ymm11, %ymm6, %ymm10
	vcmpleps	%ymm11, %ymm5, %ymm5
	vcmpleps	%ymm11, %ymm7, %ymm9
	vcmpleps	%ymm11, %ymm1, %ymm3
	vpbroadcastd	-32(%rsp), %ymm1
	vpcmpgtd	.LCPI0_2(%rip), %ymm1, %ymm6
	vpcmpgtd	.LCPI0_0(%rip), %ymm1, %ymm8
	vpcmpgtd	.LCPI0_3(%rip), %ymm1, %ymm7
	vpcmpgtd	.LCPI0_1(%rip), %ymm1, %ymm1
	vmovdqu	%ymm1, 64(%rsp)
	vandnps	%ymm1, %ymm3, %ymm1
	vmovdqu	%ymm7, 128(%rsp)
	vandnps	%ymm7, %ymm9, %ymm7
	vorps	%ymm7, %ymm1, %ymm1
	vmovdqu	%ymm8, 96(%rsp)
	vandnps	%ymm8, %ymm5, %ymm7
	vmovdqu	%ymm6, 160(%rsp)
	vandnps	%ymm6, %ymm10, %ymm11
	vorps	%ymm7, %ymm11, %ymm7
	vorps	%ymm1, %ymm7, %ymm1
	vtestps	%ymm1, %ymm1
	je	.LBB0_9
	vmovdqu	%ymm15, -32(%rsp)
	vmovups	32(%rsp), %ymm15
	vxorps	%ymm15, %ymm13, %ymm1
	vbroadcastss	.LCPI0_17(%rip), %ymm7
	vmaxps	%ymm1, %ymm7, %ymm1
	vbroadcastss	.LCPI0_18(%rip), %ymm7
	vmovups	%ymm3, 256(%rsp)
	vminps	%ymm1, %ymm7, %ymm7
	vbroadcastss	.LCPI0_20(%rip), %ymm8
	vmovups	%ymm9, -64(%rsp)
	vbroadcastss	.LCPI0_19(%rip), %ymm13
	vfmadd213ps	%ymm13, %ymm7, %ymm8
	vsubps	%ymm13, %ymm8, %ymm1
	vmovups	%ymm10, 288(%rsp)
	vbroadcastss	.LCPI0_7(%rip), %ymm10
	vfmadd231ps	%ymm10, %ymm1, %ymm7
	vmovdqu	%ymm4, 224(%rsp)
	vmovdqu	%ymm12, 320(%rsp)
	vbroadcastss	.LCPI0_8(%rip), %ymm4
	vfmadd231ps	%ymm1, %ymm4, %ymm7
	vbroadcastss	.LCPI0_10(%rip), %ymm3
	vmovaps	%ymm3, %ymm1
	vfmadd213ps	%ymm2, %ymm7, %ymm1
	vbroadcastss	.LCPI0_11(%rip), %ymm12
	vfmadd213ps	%ymm12, %ymm7, %ymm1
	vbroadcastss	.LCPI0_12(%rip), %ymm11
	vfmadd213ps	%ymm11, %ymm7, %ymm1
	vbroadcastss	.LCPI0_13(%rip), %ymm11
	vfmadd213ps	%ymm11, %ymm7, %ymm1
	vfmadd213ps	%ymm14, %ymm7, %ymm1
	vfmadd213ps	%ymm14, %ymm7, %ymm1
	vpslld	$22, %ymm8, %ymm11
	vpbroadcastd	.LCPI0_21(%rip), %ymm7
	vpand	%ymm7, %ymm11, %ymm11
	vmulps	%ymm1, %ymm11, %ymm1
	vpslld	$23, %ymm8, %ymm8
	vpsubd	%ymm11, %ymm8, %ymm8
	vmulps	%ymm1, %ymm8, %ymm1
	vmovaps	%ymm2, %ymm8
	vxorps	-128(%rsp), %ymm15, %ymm2
	vbroadcastss	.LCPI0_17(%rip), %ymm11
	vmaxps	%ymm2, %ymm11, %ymm2
	vbroadcastss	.LCPI0_18(%rip), %ymm6
	vminps	%ymm2, %ymm6, %ymm2
	vblendvps	%ymm5, %ymm0, %ymm1, %ymm0
	vmovups	%ymm0, -128(%rsp)
	vbroadcastss	.LCPI0_20(%rip), %ymm9
	vmovaps	%ymm9, %ymm1
	vfmadd213ps	%ymm13, %ymm2, %ymm1
	vsubps	%ymm13, %ymm1, %ymm5
	vfmadd231ps	%ymm10, %ymm5, %ymm2
	vfmadd231ps	%ymm5, %ymm4, %ymm2
	vmovaps	%ymm3, %ymm6
	vmovaps	%ymm3, %ymm5
	vfmadd213ps	%ymm8, %ymm2, %ymm5
	vmovaps	%ymm12, %ymm13
	vfmadd213ps	%ymm12, %ymm2, %ymm5
	vbroadcastss	.LCPI0_12(%rip), %ymm3
	vfmadd213ps	%ymm3, %ymm2, %ymm5
	vbroadcastss	.LCPI0_13(%rip), %ymm12
	vfmadd213ps	%ymm12, %ymm2, %ymm5
	vfmadd213ps	%ymm14, %ymm2, %ymm5
	vfmadd213ps	%ymm14, %ymm2, %ymm5
	vpslld	$22, %ymm1, %ymm2
	vpand	%ymm7, %ymm2, %ymm2
	vmulps	%ymm2, %ymm5, %ymm5
	vpslld	$23, %ymm1, %ymm1
	vpsubd	%ymm2, %ymm1, %ymm1
	vmulps	%ymm1, %ymm5, %ymm1
	vxorps	-96(%rsp), %ymm15, %ymm2
	vmaxps	%ymm2, %ymm11, %ymm2
	vmovups	256(%rsp), %ymm5
	vmovups	224(%rsp), %ymm0
	vblendvps	%ymm5, %ymm0, %ymm1, %ymm0
	vbroadcastss	.LCPI0_18(%rip), %ymm11
	vminps	%ymm2, %ymm11, %ymm1
	vmovaps	%ymm9, %ymm2
	vbroadcastss	.LCPI0_19(%rip), %ymm9
	vfmadd213ps	%ymm9, %ymm1, %ymm2
	vsubps	%ymm9, %ymm2, %ymm5
	vfmadd231ps	%ymm10, %ymm5, %ymm1
	vfmadd231ps	%ymm5, %ymm4, %ymm1
	vmovaps	%ymm6, %ymm5
	vfmadd213ps	%ymm8, %ymm1, %ymm5
	vfmadd213ps	%ymm13, %ymm1, %ymm5
	vfmadd213ps	%ymm3, %ymm1, %ymm5
	vfmadd213ps	%ymm12, %ymm1, %ymm5
	vfmadd213ps	%ymm14, %ymm1, %ymm5
	vfmadd213ps	%ymm14, %ymm1, %ymm5
	vpslld	$22, %ymm2, %ymm1
	vpand	%ymm7, %ymm1, %ymm1
	vmulps	%ymm1, %ymm5, %ymm5
	vpslld	$23, %ymm2, %ymm2
	vpsubd	%ymm1, %ymm2, %ymm1
	vmulps	%ymm1, %ymm5, %ymm1
	vxorps	(%rsp), %ymm15, %ymm2
	vmovups	-32(%rsp), %ymm15
	vbroadcastss	.LCPI0_17(%rip), %ymm3
	vmaxps	%ymm2, %ymm3, %ymm2
	vminps	%ymm2, %ymm11, %ymm2
	vmovups	288(%rsp), %ymm3
	vblendvps	%ymm3, %ymm15, %ymm1, %ymm15
	vbroadcastss	.LCPI0_20(%rip), %ymm1
	vfmadd213ps	%ymm9, %ymm2, %ymm1
	vsubps	%ymm9, %ymm1, %ymm5
	vfmadd231ps	%ymm10, %ymm5, %ymm2
	vmovaps	%ymm4, %ymm3
	vfmadd231ps	%ymm5, %ymm4, %ymm2
	vfmadd213ps	%ymm8, %ymm2, %ymm6
	vfmadd213ps	%ymm13, %ymm2, %ymm6
	vbroadcastss	.LCPI0_12(%rip), %ymm4
	vfmadd213ps	%ymm4, %ymm2, %ymm6
	vfmadd213ps	%ymm12, %ymm2, %ymm6
	vfmadd213ps	%ymm14, %ymm2, %ymm6
	vfmadd213ps	%ymm14, %ymm2, %ymm6
	vpslld	$22, %ymm1, %ymm2
	vpand	%ymm7, %ymm2, %ymm2
	vmulps	%ymm2, %ymm6, %ymm5
	vpslld	$23, %ymm1, %ymm1
	vpsubd	%ymm2, %ymm1, %ymm1
	vmulps	%ymm1, %ymm5, %ymm1
	vmovups	-64(%rsp), %ymm2
	vmovups	320(%rsp), %ymm6
	vblendvps	%ymm2, %ymm6, %ymm1, %ymm1
	vmovdqu	-128(%rsp), %ymm2
	vmovaps	%ymm3, %ymm5
	jmp	.LBB0_11
	.p2align	4
.LBB0_9:
	vbroadcastss	.LCPI0_8(%rip), %ymm5
	vmovdqa	%ymm0, %ymm2
	vmovdqa	%ymm4, %ymm0
	vmovdqa	%ymm12, %ymm1
.LBB0_11:
	vaddps	%ymm1, %ymm14, %ymm4
	vaddps	%ymm2, %ymm14, %ymm1
	vdivps	%ymm1, %ymm14, %ymm1
	vaddps	%ymm0, %ymm14, %ymm0
	vdivps	%ymm0, %ymm14, %ymm3
	vaddps	%ymm14, %ymm15, %ymm0
	vdivps	%ymm0, %ymm14, %ymm2
	vdivps	%ymm4, %ymm14, %ymm0
	cmpl	$32, %r9d
	jl	.LBB0_13
	vmovups	%ymm3, 32(%rax,%r10,4)
	vmovups	%ymm1, (%rax,%r10,4)
	vmovups	%ymm2, 64(%rax,%r10,4)
	vmovups	%ymm0, 96(%rax,%r10,4)
.LBB0_14:
	vbroadcastss	.LCPI0_7(%rip), %ymm14
	addl	%r9d, %esi
	cmpl	%edi, %esi
	jl	.LBB0_3
	cmpl	%edx, %edi
	movl	%edi, %esi
	movl	%edx, %edi
	jl	.LBB0_3
	jmp	.LBB0_16
.LBB0_7:
	vpbroadcastd	%xmm0, %ymm0
	vpcmpgtd	.LCPI0_3(%rip), %ymm0, %ymm1
	vmaskmovps	96(%rax,%r10,4), %ymm1, %ymm1
	vmovups	%ymm1, (%rsp)
	vpcmpgtd	.LCPI0_2(%rip), %ymm0, %ymm1
	vmaskmovps	64(%rax,%r10,4), %ymm1, %ymm1
	vmovups	%ymm1, -96(%rsp)
	vpcmpgtd	.LCPI0_1(%rip), %ymm0, %ymm1
	vmaskmovps	32(%rax,%r10,4), %ymm1, %ymm1
	vmovups	%ymm1, -128(%rsp)
	vpcmpgtd	.LCPI0_0(%rip), %ymm0, %ymm0
	vmaskmovps	(%rax,%r10,4), %ymm0, %ymm5
	jmp	.LBB0_8
.LBB0_13:
	vmovups	64(%rsp), %ymm4
	vmaskmovps	%ymm3, %ymm4, 32(%rax,%r10,4)
	vmovups	96(%rsp), %ymm3
	vmaskmovps	%ymm1, %ymm3, (%rax,%r10,4)
	vmovups	160(%rsp), %ymm1
	vmaskmovps	%ymm2, %ymm1, 64(%rax,%r10,4)
	vmovups	128(%rsp), %ymm1
	vmaskmovps	%ymm0, %ymm1, 96(%rax,%r10,4)
	jmp	.LBB0_14
.LBB0_16:
	addq	$360, %rsp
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

	.globl	cubelet_sigmoid
	.p2align	4
	.type	cubelet_sigmoid,@function
cubelet_sigmoid:
	pushq	%rax
	movq	8(%rdi), %rax
	movq	%rax, (%rsp)
	callq	body
	popq	%rax
	retq
.Lfunc_end1:
	.size	cubelet_sigmoid, .Lfunc_end1-cubelet_sigmoid

	.section	".note.GNU-stack","",@progbits
