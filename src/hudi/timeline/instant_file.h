/* The content of a timeline file: one record, in JSON or in an Avro container. */
#pragma once

#include "base/json.h"

/* For spelling the Avro schemas of such records. */
#define AVRO_MODEL(name, fields)                                                                   \
	"{\"type\":\"record\",\"name\":\"" name                                                        \
	"\",\"namespace\":\"org.apache.hudi.avro.model\",\"fields\":[" fields "]}"
#define AVRO_OPTIONAL(name, type)                                                                  \
	"{\"name\":\"" name "\",\"type\":[\"null\"," type "],\"default\":null}"

struct json_object *instant_file_parse(MemPool *pool, Slice content, const char *source);

/* NULL if there is no such file, or if it is empty and may be. */
struct json_object *instant_file_read(MemPool *pool, const char *path, bool may_be_empty);
