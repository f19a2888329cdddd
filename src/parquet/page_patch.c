/* Changing and removing rows of a decoded page. */
#include "parquet/page_patch.h"

#include "parquet/statistics.h"

/* The new values for a page, which have a step of 0 if one stands for all. */
typedef struct NewValues
{
	const uint8_t *nulls;
	const uint8_t *values;
	size_t step;
} NewValues;

static NewValues
new_values_of(const Vector *values, PageRows edited)
{
	uint32_t first = values->count > 1 ? edited.skipped : 0;

	return (NewValues){values->nulls.data + first,
					   values->values.data + (size_t) first * values->width, values->count > 1};
}

/* A null is all zeros on both sides, so its bytes are copied as any others. */
static SPECIALIZED void
patch_fixed_as(uint32_t width, Vector *slots, PageRows edited, NewValues fresh)
{
	uint8_t *nulls = slots->nulls.data;
	uint8_t *values = slots->values.data;

	for (size_t i = 0, from = 0; i < edited.count; i++, from += fresh.step)
	{
		size_t slot = edited.rows[i] - edited.first_row;

		nulls[slot] = fresh.nulls[from];
		memcpy(values + slot * width, fresh.values + from * width, width);
	}
}

static void
patch_fixed(Vector *slots, PageRows edited, NewValues fresh)
{
	if (slots->width == 4)
		patch_fixed_as(4, slots, edited, fresh);
	else if (slots->width == 8)
		patch_fixed_as(8, slots, edited, fresh);
	else
		patch_fixed_as(slots->width, slots, edited, fresh);
}

static bool
differs(const Vector *slots, uint32_t slot, Cell cell)
{
	if (cell.is_null || vector_is_null(slots, slot))
		return cell.is_null != vector_is_null(slots, slot);
	return !slice_equal(slot_value(slots, slot), cell.bytes);
}

bool
page_holds_values(const PageValues *page, PageRows edited, const Vector *values,
				  const Vector *entries)
{
	for (uint32_t i = 0; i < edited.count; i++)
	{
		uint32_t slot = edited.rows[i] - edited.first_row;
		Cell cell = vector_cell(values, values->count > 1 ? edited.skipped + i : 0);

		if (page->indexed && !vector_is_null(&page->slots, slot)
				? differs(entries, page_indices(page)[slot], cell)
				: differs(&page->slots, slot, cell))
			return false;
	}
	return true;
}

static void
patch_indices(PageValues *page, PageRows edited, const Vector *values, Dictionary *dictionary,
			  ByteBuf *scratch)
{
	NewValues fresh = new_values_of(values, edited);
	uint32_t count = fresh.step != 0 ? edited.count : 1;
	uint32_t *indices = scratch_room(scratch, count * sizeof(uint32_t));

	dictionary_intern_rows(dictionary, values, fresh.step != 0 ? edited.skipped : 0, count,
						   indices);
	fresh.values = (const uint8_t *) indices;
	patch_fixed(&page->slots, edited, fresh);
}

/* Where the slots of a page of byte arrays are being moved to. */
typedef struct Rebuild
{
	const uint8_t *old_bytes;
	const uint32_t *old_ends;
	uint8_t *bytes;
	uint32_t *ends;
	uint32_t slot; /* the next to be filled */
	uint32_t size;
} Rebuild;

static inline void
keep_slots_before(Rebuild *rebuild, uint32_t end_slot)
{
	if (rebuild->slot == end_slot)
		return;

	uint32_t start = rebuild->slot > 0 ? rebuild->old_ends[rebuild->slot - 1] : 0;
	uint32_t size = rebuild->old_ends[end_slot - 1] - start;
	uint32_t shift = rebuild->size - start;

	memcpy(rebuild->bytes + rebuild->size, rebuild->old_bytes + start, size);
	for (size_t slot = rebuild->slot; slot < end_slot; slot++)
		rebuild->ends[slot] = rebuild->old_ends[slot] + shift;
	rebuild->slot = end_slot;
	rebuild->size += size;
}

static Rebuild
start_rebuild(Vector *from, Vector *to, PageRows edited, const Vector *values)
{
	size_t added = values->count > 1 ? vector_offset(values, edited.skipped + edited.count) -
										   vector_offset(values, edited.skipped)
									 : edited.count * values->values.size;
	size_t most = from->values.size + added + (size_t) edited.count * LENGTH_SIZE;

	if (most > UINT32_MAX)
		vector_fail_too_large();
	buf_reserve(&from->values, READ_SLACK);
	buf_append(&to->nulls, from->nulls.data, from->count);
	to->count = from->count;
	return (Rebuild){
		.old_bytes = from->values.data,
		.old_ends = (const uint32_t *) from->ends.data,
		.bytes = scratch_room(&to->values, most),
		.ends = (uint32_t *) buf_extend(&to->ends, from->ends.size),
	};
}

static void
patch_byte_arrays(PageValues *page, PageRows edited, const Vector *values, PageValues *spare)
{
	page_values_reset(spare, page->column, false);

	Rebuild rebuild = start_rebuild(&page->slots, &spare->slots, edited, values);
	const Vector fresh = *values;
	ValueStats cover = page->cover;

	for (uint32_t i = 0; i < edited.count; i++)
	{
		uint32_t slot = edited.rows[i] - edited.first_row;
		Cell cell = vector_cell(&fresh, fresh.count > 1 ? edited.skipped + i : 0);

		keep_slots_before(&rebuild, slot);
		if (!cell.is_null)
		{
			store_u32(rebuild.bytes + rebuild.size, (uint32_t) cell.bytes.size);
			copy_bytes(rebuild.bytes + rebuild.size + LENGTH_SIZE, cell.bytes.data,
					   cell.bytes.size);
			rebuild.size += LENGTH_SIZE + (uint32_t) cell.bytes.size;
			if (cover.has_bounds)
				stats_widen(&cover, cell.bytes);
		}
		spare->slots.nulls.data[slot] = cell.is_null;
		rebuild.ends[rebuild.slot++] = rebuild.size;
	}
	keep_slots_before(&rebuild, page->slots.count);
	spare->slots.values.size = rebuild.size;
	spare->rows = page->rows;
	spare->cover = cover;
	page_values_swap(page, spare);
}

void
page_patch(PageValues *page, PageRows edited, const Vector *values, Dictionary *dictionary,
		   PageValues *spare)
{
	if (page->indexed)
		patch_indices(page, edited, values, dictionary, &spare->slots.values);
	else if (page->slots.width == 0)
		patch_byte_arrays(page, edited, values, spare);
	else
		patch_fixed(&page->slots, edited, new_values_of(values, edited));
}

static void
index_page(PageValues *page, Dictionary *dictionary, PageValues *spare)
{
	Vector *slots = &page->slots;
	DenseValues values = slots_compact(slots, 0, slots->count, &spare->slots.values);
	size_t size = values.count * sizeof(uint32_t);
	uint32_t *indices = scratch_room(&spare->slots.ends, size);

	dictionary_intern_all(dictionary, values, indices);
	page->indexed = true;
	slots->width = sizeof(uint32_t);
	slots->ends.size = 0;
	slots_fill(slots, (DenseValues){slice_of(indices, size), values.count});
}

static bool
same_slots(const PageValues *a, const PageValues *b)
{
	return slice_equal(buf_slice(&a->slots.nulls), buf_slice(&b->slots.nulls)) &&
		   slice_equal(buf_slice(&a->slots.values), buf_slice(&b->slots.values)) &&
		   slice_equal(buf_slice(&a->definitions), buf_slice(&b->definitions)) &&
		   slice_equal(buf_slice(&a->repetitions), buf_slice(&b->repetitions));
}

/* Cuts rows out of a page, and puts those of `fresh` in their places unless that is NULL. */
static void
cut_rows(PageValues *page, PageRows cut, const PageValues *fresh, PageValues *spare)
{
	uint32_t slot = 0;
	uint32_t fresh_slot = 0;
	uint32_t row = cut.first_row;

	page_values_reset(spare, page->column, page->indexed);
	for (uint32_t i = 0; i < cut.count; i++)
	{
		uint32_t end = page_values_skip_rows(page, slot, cut.rows[i] - row);

		page_values_append(spare, page, slot, end - slot);
		slot = page_values_skip_rows(page, end, 1);
		row = cut.rows[i] + 1;
		if (fresh != NULL)
		{
			end = page_values_skip_rows(fresh, fresh_slot, 1);
			page_values_append(spare, fresh, fresh_slot, end - fresh_slot);
			fresh_slot = end;
		}
	}
	page_values_append(spare, page, slot, page->slots.count - slot);
	page_values_swap(page, spare);
}

bool
page_replace_rows(PageValues *page, PageRows edited, PageValues *fresh, Dictionary *dictionary,
				  PageValues *spare)
{
	if (page->indexed)
		index_page(fresh, dictionary, spare);
	cut_rows(page, edited, fresh, spare);
	return !same_slots(page, spare);
}

void
page_remove_rows(PageValues *page, PageRows deleted, PageValues *spare)
{
	if (deleted.count == 0)
		return;

	ValueStats cover = page->cover;

	cut_rows(page, deleted, NULL, spare);
	page->cover = cover;
}
