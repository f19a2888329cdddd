/* Faults of mirrors. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "pg/mirror/faults.h"
#include "pg/mirror/obstacles.h"
#include "pg/mirror/session.h"

#define HINT_BAD_VALUE                                                                             \
	"Correct the value in the source, or leave its column out with the option exclude_columns."

static Severity
severity_of(int state)
{
	if (state == ERRCODE_INSUFFICIENT_PRIVILEGE || state == ERRCODE_PROTOCOL_VIOLATION)
		return FAULT_STOPS;
	if (state == ERRCODE_NEEDS_RESYNC)
		return FAULT_DETACHES;
	if (state == ERRCODE_LOCK_NOT_AVAILABLE || state == ERRCODE_OBJECT_IN_USE ||
		state == ERRCODE_TOO_MANY_CONNECTIONS || state == ERRCODE_CONFIGURATION_LIMIT_EXCEEDED)
		return FAULT_PASSES;
	switch (ERRCODE_TO_CATEGORY(state))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_OPERATOR_INTERVENTION:
			return FAULT_PASSES;

		/* The same change would fail again, so holding the log for it is of no use. */
		case ERRCODE_DATA_EXCEPTION:
		case ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION:
		case ERRCODE_FEATURE_NOT_SUPPORTED:
		case ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION:
			return FAULT_DETACHES;
		default:
			return FAULT_STOPS;
	}
}

static const char *
hint_for(const ErrorData *error)
{
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
		return HINT_BAD_VALUE;
	if (error->sqlerrcode == ERRCODE_INVALID_NAME ||
		error->sqlerrcode == ERRCODE_INVALID_COLUMN_DEFINITION)
		return "Rename the column in the source, or leave it out with the option exclude_columns.";
	if (error->sqlerrcode == ERRCODE_DISK_FULL)
		return "Free some space.";
	return error->hint;
}

Fault
fault_of_error(const ErrorData *error)
{
	return (Fault){severity_of(error->sqlerrcode),
				   error->detail != NULL ? psprintf("%s. %s", error->message, error->detail)
										 : error->message,
				   hint_for(error)};
}

static char *
remedy_for(const Mirror *mirror, Fault fault)
{
	const char *name = quote_literal_cstr(quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(mirror->target)), get_rel_name(mirror->target)));
	const char *step =
		fault.severity == FAULT_PASSES ? "The mirror tries again by itself."
		: fault.severity == FAULT_STOPS
			? psprintf("To go on, CALL hudi_mirror_resume(%s).", name)
			: psprintf("To copy the source anew, CALL hudi_mirror_resync(%s).", name);

	return psprintf("%s%s%s", fault.hint != NULL ? fault.hint : "", fault.hint != NULL ? " " : "",
					step);
}

bool
fault_record(const Mirror *known, Fault fault)
{
	transaction_begin();

	Mirror *mirror = mirror_reclaim(known, false);

	if (mirror != NULL)
	{
		bool is_news = fault.severity != FAULT_PASSES || !texts_equal(mirror->error, fault.cause);

		if (fault.severity != FAULT_PASSES)
			mirror_change_state(mirror,
								fault.severity == FAULT_STOPS ? MIRROR_STOPPED : MIRROR_DETACHED);
		mirror->error = pstrdup(fault.cause);
		mirror->remedy = remedy_for(mirror, fault);
		mirror->error_at = GetCurrentTimestamp();
		mirror_save(mirror);
		if (is_news)
			ereport(WARNING,
					errmsg("mirror \"%s\" is %s: %s", get_rel_name(mirror->target),
						   fault.severity == FAULT_PASSES ? "retrying"
														  : mirror_state_name(mirror->state),
						   fault.cause),
					errhint("%s", mirror->remedy));
	}
	transaction_commit();
	return mirror != NULL;
}
