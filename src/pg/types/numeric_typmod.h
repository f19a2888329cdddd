/* The parts of a numeric's type modifier, which PostgreSQL does not export. */
#pragma once

#define TYPMOD_SCALE_MASK 0x7FF /* two's complement */
#define TYPMOD_SCALE_SIGN 0x400

static inline int
precision_of_typmod(int32 typmod)
{
	return (typmod - VARHDRSZ) >> 16;
}

static inline int
scale_of_typmod(int32 typmod)
{
	return (((typmod - VARHDRSZ) & TYPMOD_SCALE_MASK) ^ TYPMOD_SCALE_SIGN) - TYPMOD_SCALE_SIGN;
}
