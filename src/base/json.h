/* json-c, with pools and failures. */
#pragma once

#include <json-c/json.h>

#include "base/bytes.h"

/* Fails unless the text is one JSON object, which then belongs to the pool. */
struct json_object *jsonc_parse(MemPool *pool, Slice text, const char *source);

/* An empty object that belongs to the pool. */
struct json_object *jsonc_new_root(MemPool *pool);

/* NULL if the member is absent or null. Another type than the one given is damage to `source`. */
struct json_object *jsonc_member(struct json_object *object, const char *key, json_type type,
								 const char *source);

/* Fails unless the value is a string without a zero character. */
const char *jsonc_text(struct json_object *value, const char *what, const char *source);

/*
 * The two below take a value straight from its constructor, which may have failed, and return it.
 */
struct json_object *jsonc_set(struct json_object *object, const char *key,
							  struct json_object *value);
struct json_object *jsonc_push(struct json_object *array, struct json_object *value);

/* A NULL text sets null. */
void jsonc_set_text(struct json_object *object, const char *key, const char *text);
void jsonc_set_number(struct json_object *object, const char *key, uint64_t number);

const char *jsonc_format(MemPool *pool, struct json_object *value, bool pretty);
