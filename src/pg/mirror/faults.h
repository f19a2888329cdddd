/* What an error means for a mirror, and recording it for hudi_mirrors. */
#pragma once

#include "pg/mirror/store.h"

typedef enum Severity
{
	FAULT_PASSES, /* it is tried again */
	FAULT_STOPS,  /* until hudi_mirror_resume */
	FAULT_DETACHES
} Severity;

typedef struct Fault
{
	Severity severity;
	const char *cause;
	const char *hint; /* or NULL */
} Fault;

Fault fault_of_error(const ErrorData *error);

/* In a transaction of its own. False if the mirror is locked, or has changed since it was read. */
bool fault_record(const Mirror *known, Fault fault);
