/* Signed integers of 320 bits, which hold the sum of any number of 76-digit ones. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WIDE_LIMBS 5

/* Below this power of ten, 2^63 numbers can be added up. */
#define WIDE_SUMMAND_DIGITS 76
#define WIDE_DIGITS 97

/* For a struct, whose allocator may align to no more than eight bytes. */
typedef __int128 Int128Field __attribute__((aligned(8)));

/* Two's complement, the lowest limb first. Arithmetic wraps. */
typedef struct WideInteger
{
	uint64_t limbs[WIDE_LIMBS];
} WideInteger;

WideInteger wide_of(__int128 number);
WideInteger wide_add(WideInteger a, WideInteger b);
WideInteger wide_negate(WideInteger number);
WideInteger wide_multiply(WideInteger a, WideInteger b);

/* Divides a number that is not negative, and returns the remainder. */
uint32_t wide_divide(WideInteger *number, uint32_t divisor);

/* False if it does not fit. */
bool wide_narrow(WideInteger number, __int128 *narrow);

static inline bool
wide_is_negative(WideInteger number)
{
	return number.limbs[WIDE_LIMBS - 1] >> 63 != 0;
}

bool wide_is_zero(WideInteger number);
