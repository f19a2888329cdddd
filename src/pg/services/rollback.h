/* Rolling back the writes of other engines that have died. */
#pragma once

#include "pg/services/service.h"

/* One at most. Returns whether there was one. */
bool rollback_run(const ServiceTable *table, ServiceMode mode);
