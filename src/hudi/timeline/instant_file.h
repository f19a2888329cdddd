/* The content of a timeline file: one record, in JSON or in an Avro container. */
#pragma once

#include "base/json.h"

struct json_object *instant_file_parse(MemPool *pool, Slice content, const char *source);

/* NULL if there is no such file, or if it is empty and may be. */
struct json_object *instant_file_read(MemPool *pool, const char *path, bool may_be_empty);
