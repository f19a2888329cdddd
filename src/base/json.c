/* json-c, with pools and failures. */
#include "base/json.h"

#include <limits.h>

#include "base/size_limits.h"

static _Noreturn void
fail_json_memory(void)
{
	fail(SQLSTATE_OUT_OF_MEMORY, "out of memory while working on JSON");
}

static void
release_root(void *arg)
{
	json_object_put(*(struct json_object **) arg);
}

static struct json_object **
root_holder(MemPool *pool)
{
	struct json_object **holder = POOL_NEW(pool, struct json_object *);

	pool_defer(pool, release_root, holder);
	return holder;
}

struct json_object *
jsonc_parse(MemPool *pool, Slice text, const char *source)
{
	if (text.size == 0 || text.size >= INT_MAX)
		fail_damaged(source, "its JSON has %zu bytes", text.size);

	struct json_object **root = root_holder(pool);
	struct json_tokener *tokener = json_tokener_new_ex(MAX_JSON_DEPTH);

	if (tokener == NULL)
		fail_json_memory();
	*root = json_tokener_parse_ex(tokener, (const char *) text.data, (int) text.size);

	enum json_tokener_error error = json_tokener_get_error(tokener);
	size_t end = json_tokener_get_parse_end(tokener);

	json_tokener_free(tokener);
	if (error == json_tokener_continue)
		fail_damaged(source, "its JSON ends too early");
	if (error == json_tokener_error_depth)
		fail_over_limit(source, "levels of JSON", MAX_JSON_DEPTH);
	if (error != json_tokener_success)
		fail_damaged(source, "invalid JSON at byte %zu: %s", end, json_tokener_error_desc(error));
	if (end != text.size || !json_object_is_type(*root, json_type_object))
		fail_damaged(source, "its JSON is not a single object");
	return *root;
}

struct json_object *
jsonc_new_root(MemPool *pool)
{
	struct json_object **root = root_holder(pool);

	*root = json_object_new_object();
	if (*root == NULL)
		fail_json_memory();
	return *root;
}

struct json_object *
jsonc_member(struct json_object *object, const char *key, json_type type, const char *source)
{
	struct json_object *member = json_object_object_get(object, key);

	if (member != NULL && !json_object_is_type(member, type))
		fail_damaged(source, "\"%s\" is not a JSON %s", key, json_type_to_name(type));
	return member;
}

const char *
jsonc_text(struct json_object *value, const char *what, const char *source)
{
	if (!json_object_is_type(value, json_type_string) ||
		strlen(json_object_get_string(value)) != (size_t) json_object_get_string_len(value))
		fail_damaged(source, "\"%s\" is missing or is not text", what);
	return json_object_get_string(value);
}

struct json_object *
jsonc_set(struct json_object *object, const char *key, struct json_object *value)
{
	if (value == NULL || json_object_object_add(object, key, value) != 0)
	{
		json_object_put(value);
		fail_json_memory();
	}
	return value;
}

struct json_object *
jsonc_push(struct json_object *array, struct json_object *value)
{
	if (value == NULL || json_object_array_add(array, value) != 0)
	{
		json_object_put(value);
		fail_json_memory();
	}
	return value;
}

void
jsonc_set_text(struct json_object *object, const char *key, const char *text)
{
	if (text != NULL)
		jsonc_set(object, key, json_object_new_string(text));
	else if (json_object_object_add(object, key, NULL) != 0)
		fail_json_memory();
}

void
jsonc_set_number(struct json_object *object, const char *key, uint64_t number)
{
	jsonc_set(object, key, json_object_new_uint64(number));
}

const char *
jsonc_format(MemPool *pool, struct json_object *value, bool pretty)
{
	int layout = pretty ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0;
	const char *text =
		json_object_to_json_string_ext(value, layout | JSON_C_TO_STRING_NOSLASHESCAPE);

	if (text == NULL)
		fail_json_memory();
	return pool_strdup(pool, text);
}
