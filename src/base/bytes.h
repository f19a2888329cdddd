/* Borrowed and growing runs of bytes. Numbers in memory and in our own files are little-endian. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/pool.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "hudi_fdw needs a little-endian machine"
#endif

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KILOBYTE ((size_t) 1024)
#define MEGABYTE (KILOBYTE * KILOBYTE)

/* For a loop that is compiled once for each constant that it is called with. */
#define SPECIALIZED inline __attribute__((always_inline))

static inline size_t
divide_up(size_t number, size_t divisor)
{
	return (number + divisor - 1) / divisor;
}

/* Bytes that someone else owns. */
typedef struct Slice
{
	const uint8_t *data;
	size_t size;
} Slice;

static inline Slice
slice_of(const void *data, size_t size)
{
	return (Slice){data, size};
}

static inline Slice
slice_of_text(const char *text)
{
	return slice_of(text, strlen(text));
}

static inline bool
slice_equal(Slice a, Slice b)
{
	return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* By unsigned bytes, the shorter first. */
int slice_compare(Slice a, Slice b);
Slice slice_copy(MemPool *pool, Slice slice);

/* memcpy(), without a call for the sizes of most values. */
static inline void
copy_bytes(void *to, const void *from, size_t size)
{
	if (size == 4)
		memcpy(to, from, 4);
	else if (size == 8)
		memcpy(to, from, 8);
	else if (size > 0)
		memcpy(to, from, size);
}

/* A growing buffer. Set size to 0 to reuse it. */
typedef struct ByteBuf
{
	MemPool *pool;
	uint8_t *data;
	size_t size;
	size_t capacity;
} ByteBuf;

static inline ByteBuf
buf_new(MemPool *pool)
{
	return (ByteBuf){.pool = pool};
}

void buf_grow(ByteBuf *buf, size_t extra);

/* Makes room for `extra` more bytes, and returns where they would start. */
static inline uint8_t *
buf_reserve(ByteBuf *buf, size_t extra)
{
	if (__builtin_expect(extra >= buf->capacity - buf->size, 0))
		buf_grow(buf, extra);
	return buf->data + buf->size;
}

/* Adds `extra` bytes for the caller to fill. */
static inline uint8_t *
buf_extend(ByteBuf *buf, size_t extra)
{
	uint8_t *start = buf_reserve(buf, extra);

	buf->size += extra;
	return start;
}

static inline void
buf_append(ByteBuf *buf, const void *data, size_t size)
{
	copy_bytes(buf_extend(buf, size), data, size);
}

static inline void
buf_append_byte(ByteBuf *buf, uint8_t byte)
{
	*buf_extend(buf, 1) = byte;
}

static inline void
buf_append_text(ByteBuf *buf, const char *text)
{
	buf_append(buf, text, strlen(text));
}

void buf_append_integer(ByteBuf *buf, int64_t number);

/* Two digits for each byte, in lower case. */
void buf_append_hexadecimal(ByteBuf *buf, Slice bytes);

static inline Slice
buf_slice(const ByteBuf *buf)
{
	return slice_of(buf->data, buf->size);
}

/* The content as a C string, valid until the buffer changes. */
const char *buf_text(ByteBuf *buf);

/* Gives the memory back early, and leaves the buffer empty. */
void buf_release(ByteBuf *buf);

static inline uint16_t
load_u16(const void *from)
{
	uint16_t number;

	memcpy(&number, from, sizeof(number));
	return number;
}

static inline uint32_t
load_u32(const void *from)
{
	uint32_t number;

	memcpy(&number, from, sizeof(number));
	return number;
}

static inline uint64_t
load_u64(const void *from)
{
	uint64_t number;

	memcpy(&number, from, sizeof(number));
	return number;
}

static inline void
store_u16(void *to, uint16_t number)
{
	memcpy(to, &number, sizeof(number));
}

static inline void
store_u32(void *to, uint32_t number)
{
	memcpy(to, &number, sizeof(number));
}

static inline void
store_u64(void *to, uint64_t number)
{
	memcpy(to, &number, sizeof(number));
}

static inline bool
bit_test(const uint8_t *bits, size_t position)
{
	return (bits[position / 8] >> (position % 8)) & 1;
}

static inline void
bit_set(uint8_t *bits, size_t position)
{
	bits[position / 8] |= (uint8_t) (1 << (position % 8));
}
