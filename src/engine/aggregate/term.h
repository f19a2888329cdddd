/*
 * Exact arithmetic on whole numbers: a scan's columns and constants, added, subtracted and
 * multiplied. Whoever builds a term keeps track of decimal points, and keeps it within
 * WIDE_SUMMAND_DIGITS.
 */
#pragma once

#include "base/wide_integer.h"
#include "engine/scan/scan.h"

/* Each level takes two windows of numbers on the stack. */
#define MAX_TERM_DEPTH 12

typedef enum TermKind
{
	TERM_COLUMN,
	TERM_CONSTANT,
	TERM_ADD,
	TERM_SUBTRACT,
	TERM_MULTIPLY
} TermKind;

typedef struct Term
{
	TermKind kind;
	int position; /* of a column, in the scan's request */
	ValueType type;
	int64_t constant;
	const struct Term *left;
	const struct Term *right;

	/* If there is a message, a value outside the range fails with it. */
	const char *out_of_range;
	Int128Field least;
	Int128Field greatest;
} Term;

/* A term's values in the selected rows of a window. */
typedef struct TermValues
{
	int64_t numbers[WINDOW_ROWS]; /* 0 for a null */
	const uint8_t *nulls;
	uint8_t null_space[WINDOW_ROWS];
} TermValues;

/* False if some value along the way is out of range or needs over 64 bits. */
bool term_evaluate(const Term *term, ViewScan *scan, const Selection *selection,
				   TermValues *values);

/* For a row of such a window. False if the value is null. */
bool term_evaluate_row(const Term *term, ViewScan *scan, uint32_t row, WideInteger *value);
