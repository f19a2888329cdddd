/* Changing a few values of a page where they lie. */
#include "parquet/page_overwrite.h"

#include "parquet/rle.h"

/* With more edits than this part of its rows, a page is sooner decoded whole. */
#define EDITED_DIVISOR 8

bool
page_may_be_overwritten(const ParquetColumn *column, bool indexed, uint32_t rows, PageRows edited)
{
	return edited.count > 0 && edited.count <= rows / EDITED_DIVISOR &&
		   !column_has_structure(column) && column->physical != PHYSICAL_BOOLEAN &&
		   (indexed || column->width != 0);
}

static inline uint32_t
new_row(const PageOverwrite *job, uint32_t edit)
{
	return job->values->count > 1 ? job->edited.skipped + edit : 0;
}

/* Each edited row's position among the values that are not null. */
static bool
find_positions(const PageOverwrite *job, uint64_t *places)
{
	const uint8_t *nulls = job->outline->slots.nulls.data;

	for (uint32_t i = 0, counted = 0, skipped = 0; i < job->edited.count; i++)
	{
		uint32_t slot = job->edited.rows[i] - job->edited.first_row;

		if (nulls[slot] != 0 || vector_is_null(job->values, new_row(job, i)))
			return false;
		skipped += flags_count(nulls + counted, slot - counted);
		counted = slot;
		places[i] = slot - skipped;
	}
	return true;
}

static inline bool
is_on_bound(const PageOverwrite *job, Slice value)
{
	ValueType type = job->outline->column->ordered_as;

	/* The bounds of strings need not be exact. */
	return job->outline->column->width != 0 && (value_compare(type, value, job->stats->min) <= 0 ||
												value_compare(type, value, job->stats->max) >= 0);
}

/* Returns whether the edit changes the value. */
static inline bool
compare_with_old(PageOverwrite *job, uint32_t edit, Slice old)
{
	if (slice_equal(old, vector_value(job->values, new_row(job, edit))))
		return false;
	job->may_narrow = job->may_narrow || is_on_bound(job, old);
	return true;
}

static Overwriting
overwrite_plain(PageOverwrite *job, const uint64_t *positions)
{
	size_t width = job->outline->column->width;
	uint32_t count = job->edited.count;
	uint8_t *stored = (uint8_t *) job->page->values.data;
	uint8_t *written = scratch_room(job->dense, count * width);
	bool changed = false;

	if (positions[count - 1] >= job->page->values.size / width)
		return PAGE_NOT_OVERWRITTEN;
	for (uint32_t i = 0; i < count; i++)
	{
		const uint8_t *value = vector_value(job->values, new_row(job, i)).data;

		changed |= compare_with_old(job, i, slice_of(stored + positions[i] * width, width));
		copy_bytes(stored + positions[i] * width, value, width);
		copy_bytes(written + i * width, value, width);
	}
	job->written = (DenseValues){slice_of(written, count * width), count};
	return changed ? PAGE_OVERWRITTEN : PAGE_HOLDS_VALUES;
}

static DenseValues
intern_new_values(const PageOverwrite *job)
{
	uint32_t count = job->edited.count;
	uint32_t distinct = job->values->count > 1 ? count : 1;
	uint32_t *indices = scratch_room(job->dense, count * sizeof(uint32_t));

	dictionary_intern_rows(job->dictionary, job->values, new_row(job, 0), distinct, indices);
	for (uint32_t i = distinct; i < count; i++)
		indices[i] = indices[0];
	return (DenseValues){slice_of(indices, count * sizeof(uint32_t)), count};
}

static Overwriting
overwrite_indices(PageOverwrite *job, uint64_t *places)
{
	const Vector *entries = &job->dictionary->entries;
	uint32_t count = job->edited.count;
	ByteReader in = bytes_reader(job->page->values);
	int bits = bytes_take_byte(&in);
	Slice runs = bytes_take(&in, bytes_left(&in));
	bool changed = false;

	if (in.failed || !rle_locate(runs, bits, places, count))
		return PAGE_NOT_OVERWRITTEN;
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t index = packed_load(runs.data, places[i], bits);

		if (index >= entries->count)
			return PAGE_NOT_OVERWRITTEN;
		changed |= compare_with_old(job, i, slot_value(entries, index));
	}
	if (!changed)
		return PAGE_HOLDS_VALUES;
	job->written = intern_new_values(job);

	const uint32_t *indices = (const uint32_t *) job->written.bytes.data;

	if (bits_needed(greatest_number(indices, count)) > bits)
		return PAGE_NOT_OVERWRITTEN;
	for (uint32_t i = 0; i < count; i++)
		packed_store((uint8_t *) runs.data, places[i], bits, indices[i]);
	return PAGE_OVERWRITTEN;
}

Overwriting
page_overwrite(PageOverwrite *job)
{
	const ParquetPageHeader *header = &job->page->header;
	uint64_t *places = scratch_room(job->places, job->edited.count * sizeof(uint64_t));

	/* The other values go unchecked, so only a checksum can vouch for them. */
	if (header->type != PAGE_DATA_V1 || !header->has_crc ||
		(job->outline->column->max_definition > 0 && header->definition_encoding != ENCODING_RLE) ||
		(!job->outline->indexed && header->encoding != ENCODING_PLAIN) ||
		!find_positions(job, places))
		return PAGE_NOT_OVERWRITTEN;
	return job->outline->indexed ? overwrite_indices(job, places) : overwrite_plain(job, places);
}
