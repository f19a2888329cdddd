/* Between the forms in which files store a value and the one that base/value_type.h gives it. */
#pragma once

#include "parquet/format.h"

typedef enum LayoutForm
{
	LAYOUT_SAME,
	LAYOUT_NARROW, /* an INT32 whose annotation allows only 8 or 16 bits */
	LAYOUT_UINT32,
	LAYOUT_UINT64,
	LAYOUT_FLOAT16,
	LAYOUT_INTEGER_DECIMAL,
	LAYOUT_BYTES_DECIMAL, /* of a width other than ours, or of none */
	LAYOUT_MILLIS,
	LAYOUT_NANOS,
	LAYOUT_INT96,
	LAYOUT_FIXED_BYTES,
	LAYOUT_UUID, /* text in memory */
	LAYOUT_VOID  /* always null */
} LayoutForm;

typedef struct ValueLayout
{
	LayoutForm form;
	uint32_t stored_width; /* these two are 0 if the width varies */
	uint32_t memory_width;
	int32_t least; /* these two are for LAYOUT_NARROW */
	int32_t greatest;
	bool julian_calendar; /* Spark wrote its early dates in a calendar other than ours */
} ValueLayout;

static inline bool
layout_loads_as_is(const ValueLayout *layout)
{
	return layout->form <= LAYOUT_NARROW && !layout->julian_calendar;
}

static inline bool
layout_stores_as_is(const ValueLayout *layout)
{
	return layout->form == LAYOUT_SAME && !layout->julian_calendar;
}

/* Whether a value can have been stored as any bytes but those that layout_store() gives it. */
static inline bool
layout_is_ambiguous(const ValueLayout *layout)
{
	return layout->form == LAYOUT_NANOS || layout->form == LAYOUT_INT96 ||
		   (layout->form == LAYOUT_BYTES_DECIMAL && layout->stored_width == 0) ||
		   layout->julian_calendar;
}

/* These append the value in its other form. False, with `to` in any state, if it has none. */
bool layout_load(const ValueLayout *layout, Slice stored, ByteBuf *to);
bool layout_store(const ValueLayout *layout, Slice value, ByteBuf *to);

/* The errors for when they return false. */
_Noreturn void layout_fail_load(const ValueLayout *layout, const char *column, const char *path);
_Noreturn void layout_fail_store(const ValueLayout *layout, const char *column, Slice value);
