/*
 * Lists, maps and structs in memory. A nested value is its items end to end: a list's elements, a
 * map's keys and values in turn, or every field of a struct. An item is a uint32 size, or
 * NULL_ITEM, and then the bytes of a value of the child's type.
 *
 * Such values are only ever made in memory, by code that has checked its input.
 */
#pragma once

#include "base/value_type.h"

#define NULL_ITEM UINT32_MAX

/* Takes the first item off `rest`. False if there is none. */
static inline bool
nested_next(Slice *rest, Cell *item)
{
	if (rest->size == 0)
		return false;

	uint32_t size = load_u32(rest->data);

	*item = (Cell){slice_of(rest->data + sizeof(size), size == NULL_ITEM ? 0 : size),
				   size == NULL_ITEM};
	*rest =
		slice_of(item->bytes.data + item->bytes.size, rest->size - sizeof(size) - item->bytes.size);
	return true;
}

/* The child that describes a value's n-th item. */
static inline const Field *
nested_child(ValueType type, size_t position)
{
	return &type.children[position % type.child_count];
}

static inline void
nested_append_null(ByteBuf *to)
{
	buf_append(to, &(uint32_t){NULL_ITEM}, sizeof(uint32_t));
}

/* Starts an item whose bytes the caller appends. Pass the result to nested_end_item(). */
static inline size_t
nested_begin_item(ByteBuf *to)
{
	(void) buf_extend(to, sizeof(uint32_t));
	return to->size;
}

static inline void
nested_end_item(ByteBuf *to, size_t start)
{
	if (to->size - start >= NULL_ITEM)
		fail(SQLSTATE_LIMIT_EXCEEDED, "a nested value is too large");
	memcpy(to->data + start - sizeof(uint32_t), &(uint32_t){(uint32_t) (to->size - start)},
		   sizeof(uint32_t));
}

static inline void
nested_append(ByteBuf *to, Cell item)
{
	if (item.is_null)
	{
		nested_append_null(to);
		return;
	}

	size_t start = nested_begin_item(to);

	buf_append(to, item.bytes.data, item.bytes.size);
	nested_end_item(to, start);
}
