/* Parsed schemas of container files. Every commit has the same, and it is most of the file. */
#pragma once

#include "avro/schema.h"

/* avro_schema_parse(), whose result may be shared. Safe on any thread. */
const AvroSchema *avro_schema_recall(MemPool *pool, Slice json, const char *source);
