/*
 * Avro object container files, to and from the JSON form of avro/json_datum.h.
 * Results belong to the pool, and `source` is the file to blame for damage.
 */
#pragma once

#include "avro/schema.h"

bool avro_is_container(Slice bytes);

/* A JSON array of the file's values. The codec may be null, deflate or snappy. */
struct json_object *avro_container_read(MemPool *pool, Slice bytes, const char *source);

/* The record of a file that must hold exactly one. */
struct json_object *avro_container_read_one(MemPool *pool, Slice bytes, const char *source);

/* An uncompressed file of one record. Missing fields take their defaults. */
Slice avro_container_write(MemPool *pool, const char *schema_json, struct json_object *record);
