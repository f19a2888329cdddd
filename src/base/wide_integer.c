/* Signed integers of 320 bits. */
#include "base/wide_integer.h"

#include <string.h>

WideInteger
wide_of(__int128 number)
{
	WideInteger wide;

	memset(&wide, number < 0 ? 0xff : 0, sizeof(wide));
	memcpy(&wide, &number, sizeof(number));
	return wide;
}

WideInteger
wide_add(WideInteger a, WideInteger b)
{
	unsigned __int128 carry = 0;

	for (int i = 0; i < WIDE_LIMBS; i++, carry >>= 64)
	{
		carry += (unsigned __int128) a.limbs[i] + b.limbs[i];
		a.limbs[i] = (uint64_t) carry;
	}
	return a;
}

WideInteger
wide_negate(WideInteger number)
{
	for (int i = 0; i < WIDE_LIMBS; i++)
		number.limbs[i] = ~number.limbs[i];
	return wide_add(number, wide_of(1));
}

WideInteger
wide_multiply(WideInteger a, WideInteger b)
{
	WideInteger product = {{0}};

	for (int i = 0; i < WIDE_LIMBS; i++)
	{
		unsigned __int128 carry = 0;

		for (int j = 0; i + j < WIDE_LIMBS; j++, carry >>= 64)
		{
			carry += (unsigned __int128) a.limbs[i] * b.limbs[j] + product.limbs[i + j];
			product.limbs[i + j] = (uint64_t) carry;
		}
	}
	return product;
}

uint32_t
wide_divide(WideInteger *number, uint32_t divisor)
{
	unsigned __int128 rest = 0;

	for (int i = WIDE_LIMBS; i-- > 0;)
	{
		rest = rest << 64 | number->limbs[i];
		if (rest == 0)
			continue;
		number->limbs[i] = (uint64_t) (rest / divisor);
		rest -= (unsigned __int128) number->limbs[i] * divisor;
	}
	return (uint32_t) rest;
}

static bool
wide_equal(WideInteger a, WideInteger b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

bool
wide_narrow(WideInteger number, __int128 *narrow)
{
	memcpy(narrow, &number, sizeof(*narrow));
	return wide_equal(wide_of(*narrow), number);
}

bool
wide_is_zero(WideInteger number)
{
	return wide_equal(number, wide_of(0));
}
