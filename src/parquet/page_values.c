/* Moving values between pages, dictionaries and vectors. */
#include "parquet/page_values.h"

#include "parquet/rle.h"
#include "parquet/simd.h"

/* Nulls fall at random, so these loops pay for a copy in every slot to avoid a branch. */
static SPECIALIZED void
spread_as(uint32_t width, const uint8_t *from, const uint8_t *nulls, uint32_t count, uint8_t *to)
{
	uint32_t i = width == 4 ? simd_spread(&from, nulls, count, to) : 0;

	for (to += (size_t) i * width; i < count; i++, to += width)
	{
		uint64_t kept = (uint64_t) nulls[i] - 1;

		if (width <= sizeof(uint64_t))
		{
			uint64_t value = load_u64(from) & kept;

			memcpy(to, &value, width <= 4 ? 4 : 8);
		}
		else if (kept != 0)
			memcpy(to, from, width);
		else
			memset(to, 0, width);
		from += width & kept;
	}
}

static SPECIALIZED void
compact_as(uint32_t width, const uint8_t *from, const uint8_t *nulls, uint32_t count, uint8_t *to)
{
	uint32_t i = width == 4 ? simd_compact(from, nulls, count, &to) : 0;

	for (from += (size_t) i * width; i < count; i++, from += width)
	{
		if (width <= sizeof(uint64_t))
			memcpy(to, from, width <= 4 ? 4 : 8);
		else
			memcpy(to, from, width);
		to += width & ((uint64_t) nulls[i] - 1);
	}
}

static bool
fill_byte_arrays(Vector *slots, Slice bytes)
{
	uint32_t *ends = (uint32_t *) buf_extend(&slots->ends, slots->count * sizeof(uint32_t));
	const uint8_t *nulls = slots->nulls.data;
	size_t end = 0;

	for (size_t i = 0, count = slots->count; i < count;)
	{
		if (nulls[i] != 0)
		{
			ends[i++] = (uint32_t) end;
			continue;
		}

		/* While lengths repeat, finding a value need not wait for the load of the one before. */
		size_t length = load_u32(bytes.data + end);

		do
		{
			end += LENGTH_SIZE + length;
			if (end > bytes.size)
				return false;
			ends[i++] = (uint32_t) end;
		} while (i < count && nulls[i] == 0 && load_u32(bytes.data + end) == length);
	}
	buf_append(&slots->values, bytes.data, end);
	return true;
}

bool
slots_fill(Vector *slots, DenseValues values)
{
	if (slots->width == 0)
		return fill_byte_arrays(slots, values.bytes);

	size_t size = (size_t) slots->count * slots->width;
	uint8_t *to = scratch_room(&slots->values, size);

	slots->values.size = size;
	if (values.count == slots->count)
		copy_bytes(to, values.bytes.data, size);
	else if (slots->width == 4)
		spread_as(4, values.bytes.data, slots->nulls.data, slots->count, to);
	else if (slots->width == 8)
		spread_as(8, values.bytes.data, slots->nulls.data, slots->count, to);
	else
		spread_as(slots->width, values.bytes.data, slots->nulls.data, slots->count, to);
	return true;
}

DenseValues
slots_compact(Vector *slots, uint32_t first, uint32_t count, ByteBuf *scratch)
{
	buf_reserve(&slots->values, READ_SLACK);

	const uint8_t *nulls = slots->nulls.data + first;
	size_t start = vector_offset(slots, first);
	Slice bytes = slice_of(slots->values.data + start, vector_offset(slots, first + count) - start);
	uint32_t present = count - flags_count(nulls, count);

	if (present == count || slots->width == 0)
		return (DenseValues){bytes, present};

	uint8_t *to = scratch_room(scratch, bytes.size);

	if (slots->width == 4)
		compact_as(4, bytes.data, nulls, count, to);
	else if (slots->width == 8)
		compact_as(8, bytes.data, nulls, count, to);
	else
		compact_as(slots->width, bytes.data, nulls, count, to);
	return (DenseValues){slice_of(to, (size_t) present * slots->width), present};
}

PageValues
page_values_new(MemPool *pool)
{
	return (PageValues){
		.slots = vector_new(pool, 0), .definitions = buf_new(pool), .repetitions = buf_new(pool)};
}

void
page_values_reset(PageValues *page, const ParquetColumn *column, bool indexed)
{
	vector_clear(&page->slots);
	page->column = column;
	page->slots.width = indexed ? sizeof(uint32_t) : column->width;
	page->indexed = indexed;
	page->rows = 0;
	page->definitions.size = page->repetitions.size = 0;
	page->cover.has_bounds = false;
}

void
page_values_swap(PageValues *a, PageValues *b)
{
	PageValues held = *a;

	*a = *b;
	*b = held;
}

uint32_t
page_values_rows_in(const PageValues *page, uint32_t first, uint32_t count)
{
	uint32_t rows = count;

	if (page->column->max_repetition > 0)
		for (uint32_t slot = first; slot < first + count; slot++)
			rows -= page->repetitions.data[slot] != 0;
	return rows;
}

uint32_t
page_values_skip_rows(const PageValues *page, uint32_t slot, uint32_t rows)
{
	uint32_t end = page->slots.count;

	if (page->column->max_repetition == 0)
		return slot + LESSER(rows, end - slot);
	for (; rows > 0 && slot < end; rows--)
		do
			slot++;
		while (slot < end && page->repetitions.data[slot] != 0);
	return slot;
}

static void
append_levels(PageValues *page, const PageValues *from, uint32_t first, uint32_t count)
{
	if (count == 0)
		return;
	if (column_has_structure(page->column))
		buf_append(&page->definitions, from->definitions.data + first, count);
	if (page->column->max_repetition > 0)
		buf_append(&page->repetitions, from->repetitions.data + first, count);
	page->rows += page_values_rows_in(from, first, count);
}

void
page_values_append(PageValues *page, const PageValues *from, uint32_t first, uint32_t count)
{
	vector_append_range(&page->slots, &from->slots, first, count);
	append_levels(page, from, first, count);
	page->cover.has_bounds = false;
}

static SPECIALIZED void
gather_as(uint32_t width, const PageValues *page, const uint8_t *entries, uint8_t *to)
{
	const uint32_t *indices = page_indices(page);
	const uint8_t *nulls = page->slots.nulls.data;

	for (uint32_t i = 0, count = page->slots.count; i < count; i++, to += width)
	{
		if (width == 4)
			store_u32(to, load_u32(entries + (size_t) indices[i] * 4) & (nulls[i] - 1U));
		else if (nulls[i] != 0)
			memset(to, 0, width);
		else
			memcpy(to, entries + (size_t) indices[i] * width, width);
	}
}

static void
gather_fixed(const PageValues *page, const Vector *entries, Vector *to)
{
	size_t size = (size_t) page->slots.count * to->width;

	if (size > UINT32_MAX)
		vector_fail_too_large();

	uint8_t *values = buf_extend(&to->values, size);

	if (entries->count == 0)
		memset(values, 0, size);
	else if (to->width == 4)
		gather_as(4, page, entries->values.data, values);
	else if (to->width == 8)
		gather_as(8, page, entries->values.data, values);
	else
		gather_as(to->width, page, entries->values.data, values);
}

/* Leaves out the first `skip` bytes of each. */
static void
gather_byte_arrays(const PageValues *page, const Vector *entries, size_t skip, Vector *to)
{
	const Vector source = page->indexed ? *entries : page->slots;
	const uint32_t *indices = page->indexed ? page_indices(page) : NULL;
	const uint8_t *nulls = page->slots.nulls.data;
	uint32_t count = page->slots.count;
	uint32_t *ends = (uint32_t *) buf_extend(&to->ends, count * sizeof(uint32_t));
	size_t end = to->values.size;

	for (uint32_t i = 0; i < count; i++)
	{
		if (nulls[i] == 0)
			end += vector_value(&source, indices != NULL ? indices[i] : i).size - skip;
		ends[i] = (uint32_t) end;
	}
	if (end > UINT32_MAX)
		vector_fail_too_large();

	uint8_t *at = buf_extend(&to->values, end - to->values.size);

	for (uint32_t i = 0; i < count; i++)
	{
		if (nulls[i] != 0)
			continue;

		Slice value = vector_value(&source, indices != NULL ? indices[i] : i);

		memcpy(at, value.data + skip, value.size - skip);
		at += value.size - skip;
	}
}

static void
gather(const PageValues *page, const Vector *entries, size_t skip, Vector *to)
{
	if (to->width == 0)
		gather_byte_arrays(page, entries, skip, to);
	else if (page->indexed)
		gather_fixed(page, entries, to);
	else
		buf_append(&to->values, page->slots.values.data, page->slots.values.size);
	buf_append(&to->nulls, page->slots.nulls.data, page->slots.count);
	to->count += page->slots.count;
}

void
page_values_expand(PageValues *page, const Vector *entries, PageValues *spare)
{
	if (!page->indexed)
		return;
	page_values_reset(spare, page->column, false);
	gather(page, entries, 0, &spare->slots);
	append_levels(spare, page, 0, page->slots.count);
	page_values_swap(page, spare);
}

void
page_values_join(PageValues *page, PageValues *from, const Vector *entries, PageValues *spare)
{
	if (page->slots.count == 0)
	{
		page_values_swap(page, from);
		return;
	}
	if (page->indexed != from->indexed)
		page_values_expand(page->indexed ? page : from, entries, spare);
	page_values_append(page, from, 0, from->slots.count);
}

static void
import_byte_arrays(Vector *slots, const Vector *values, uint32_t first, uint32_t count)
{
	const Vector source = *values;
	uint32_t start = (uint32_t) slots->values.size;
	size_t most = vector_offset(values, first + count) - vector_offset(values, first) +
				  (size_t) count * LENGTH_SIZE;

	if (start + most > UINT32_MAX)
		vector_fail_too_large();

	uint8_t *base = buf_reserve(&slots->values, most) - start;
	uint32_t *ends = (uint32_t *) buf_extend(&slots->ends, count * sizeof(uint32_t));

	for (uint32_t i = 0; i < count; i++)
	{
		if (!vector_is_null(&source, first + i))
		{
			Slice value = vector_value(&source, first + i);

			store_u32(base + start, (uint32_t) value.size);
			copy_bytes(base + start + LENGTH_SIZE, value.data, value.size);
			start += LENGTH_SIZE + (uint32_t) value.size;
		}
		ends[i] = start;
	}
	slots->values.size = start;
	buf_append(&slots->nulls, values->nulls.data + first, count);
	slots->count += count;
}

void
page_values_import(PageValues *page, const Vector *values, uint32_t first, uint32_t count)
{
	if (values->count == 1 && vector_is_null(values, 0))
	{
		page_values_add_nulls(page, count);
		return;
	}
	if (values->count == 1)
		for (uint32_t i = 0; i < count; i++)
			slot_append(&page->slots, vector_value(values, 0));
	else if (values->width == 0)
		import_byte_arrays(&page->slots, values, first, count);
	else
		vector_append_range(&page->slots, values, first, count);
	page->rows += count;
}

void
page_values_add_nulls(PageValues *page, uint32_t count)
{
	Vector *slots = &page->slots;
	size_t size = (size_t) count * slots->width;

	memset(buf_extend(&slots->values, size), 0, size);
	memset(buf_extend(&slots->nulls, count), 1, count);
	for (uint32_t i = 0; slots->width == 0 && i < count; i++)
		store_u32(buf_extend(&slots->ends, sizeof(uint32_t)), (uint32_t) slots->values.size);
	slots->count += count;
	if (column_has_structure(page->column))
		memset(buf_extend(&page->definitions, count), 0, count);
	if (page->column->max_repetition > 0)
		memset(buf_extend(&page->repetitions, count), 0, count);
	page->rows += count;
}

void
page_values_export(const PageValues *page, const Vector *entries, Vector *values)
{
	gather(page, entries, LENGTH_SIZE, values);
}
