//go:build !purego

#include "textflag.h"

// A shuffle that moves a little-endian low half to a big-endian high half.
DATA toTail<>+0(SB)/8, $0x8080808080808080
DATA toTail<>+8(SB)/8, $0x0001020304050607
GLOBL toTail<>(SB), RODATA|NOPTR, $16

// func roundAESNI(keys *roundKeys, input *aesBlock, dst, src *uint64, n int, mask uint64)
TEXT ·roundAESNI(SB), NOSPLIT, $0-48
	MOVQ keys+0(FP), AX
	MOVQ input+8(FP), BX
	MOVQ dst+16(FP), DI
	MOVQ src+24(FP), SI
	MOVQ n+32(FP), CX
	MOVQ mask+40(FP), DX

	MOVOU 0(AX), X0
	MOVOU (BX), X11
	PXOR  X0, X11          // the constant input, with round key 0 added
	MOVOU 16(AX), X1
	MOVOU 32(AX), X2
	MOVOU 48(AX), X3
	MOVOU 64(AX), X4
	MOVOU 80(AX), X5
	MOVOU 96(AX), X6
	MOVOU 112(AX), X7
	MOVOU 128(AX), X8
	MOVOU 144(AX), X9
	MOVOU 160(AX), X10
	MOVOU toTail<>(SB), X12

	// Lanes are independent, so the processor overlaps the iterations.
lane:
	MOVQ       (SI), X0
	PSHUFB     X12, X0
	PXOR       X11, X0
	AESENC     X1, X0
	AESENC     X2, X0
	AESENC     X3, X0
	AESENC     X4, X0
	AESENC     X5, X0
	AESENC     X6, X0
	AESENC     X7, X0
	AESENC     X8, X0
	AESENC     X9, X0
	AESENCLAST X10, X0
	MOVQ       X0, AX
	BSWAPQ     AX
	ADDQ       (DI), AX
	ANDQ       DX, AX
	MOVQ       AX, (DI)
	ADDQ       $8, SI
	ADDQ       $8, DI
	DECQ       CX
	JNZ        lane
	RET

// func subWord(w uint32) uint32
TEXT ·subWord(SB), NOSPLIT, $0-12
	MOVL            w+0(FP), AX
	MOVQ            AX, X0
	PSHUFD          $0, X0, X0
	AESKEYGENASSIST $0, X0, X0
	MOVQ            X0, AX
	MOVL            AX, ret+8(FP)
	RET
