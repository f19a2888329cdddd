/* Records of slots. One has a line with its version, and then any connection string. */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "base/hash.h"
#include "base/scratch.h"
#include "pg/mirror/slot_records.h"
#include "storage/storage.h"

#define FOLDER "hudi_fdw_slots"
#define HEADER "version=1\n"
#define ADDRESS "address="
#define PREFIX "hudi_fdw_"

typedef struct Record
{
	const char *path;
	char *text;
} Record;

char *
local_slot_name(void)
{
	return psprintf(PREFIX "%u", MyDatabaseId);
}

/* Other clusters may mirror the same server. */
char *
remote_slot_name(Oid server, Oid role, const char *publication)
{
	const char *source =
		psprintf(UINT64_FORMAT " %u %u %s", GetSystemIdentifier(), server, role, publication);

	return psprintf(PREFIX "%u_%016llx", MyDatabaseId,
					(unsigned long long) hash_slice(slice_of_text(source), 0));
}

Oid
database_of_slot(const char *slot)
{
	if (strncmp(slot, PREFIX, strlen(PREFIX)) != 0 || strlen(slot) >= NAMEDATALEN ||
		slot[strspn(slot, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0')
		return InvalidOid;
	return atooid(slot + strlen(PREFIX));
}

static char *
folder_path(void)
{
	return psprintf("%s/" FOLDER, DataDir);
}

char *
slot_record_path(const char *slot)
{
	return psprintf("%s/%s", folder_path(), slot);
}

static void
read_record(MemPool *pool, void *arg)
{
	Record *record = arg;
	Slice text;

	if (storage_read_file(pool, record->path, &text))
		record->text = pnstrdup((const char *) text.data, text.size);
}

static char *
stored_text(const char *slot)
{
	Record record = {.path = slot_record_path(slot)};

	with_scratch_pool(read_record, &record);
	return record.text;
}

void
slot_record_write(const char *slot, const char *address)
{
	const char *text = address != NULL ? psprintf(HEADER ADDRESS "%s", address) : HEADER;
	const char *stored = stored_text(slot);
	const char *draft = psprintf("%s.draft", slot_record_path(slot));

	if (stored != NULL && strcmp(stored, text) == 0)
		return;
	storage_make_folder(folder_path());
	storage_sync_folder(DataDir);
	storage_remove(draft);
	storage_write_file(draft, slice_of_text(text));
	storage_rename(draft, slot_record_path(slot));
	storage_sync_folder(folder_path());
}

bool
slot_record_read(const char *slot, char **address)
{
	char *text = stored_text(slot);

	if (text == NULL)
		return false;
	if (strncmp(text, HEADER, strlen(HEADER)) != 0)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("file \"%s\" is damaged, or of a later version", slot_record_path(slot)));
	*address = strncmp(text, HEADER ADDRESS, strlen(HEADER ADDRESS)) == 0
				   ? text + strlen(HEADER ADDRESS)
				   : NULL;
	return true;
}

void
slot_record_remove(const char *slot)
{
	storage_remove(slot_record_path(slot));
}

List *
slot_records_list(void)
{
	DIR *folder = AllocateDir(FOLDER);
	List *slots = NIL;

	if (folder == NULL && errno == ENOENT)
		return NIL;
	for (const struct dirent *entry; (entry = ReadDirExtended(folder, FOLDER, LOG)) != NULL;)
		if (OidIsValid(database_of_slot(entry->d_name)))
			slots = lappend(slots, pstrdup(entry->d_name));
	FreeDir(folder);
	return slots;
}
