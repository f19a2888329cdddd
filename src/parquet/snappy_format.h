/* The elements of a Snappy block. */
#pragma once

/* The low bits of an element's tag. A copy has an offset of one, two or four bytes. */
enum
{
	TAG_LITERAL,
	TAG_COPY_1,
	TAG_COPY_2,
	TAG_MASK
};

/* A tag's lengths from 61 to 64 mean that the true one follows, in one to four bytes. */
#define MAX_SHORT_LITERAL 60
#define MAX_TAG_LENGTH 64

/* Short runs of bytes move in pieces of this size, whatever lies beyond them. */
#define STRIDE ((size_t) 16)
