/* The two files that hold a table's settings. */
#include "hudi/config/table_properties.h"

#include <libdeflate.h>

#include "base/random.h"
#include "hudi/config/index_settings.h"
#include "storage/storage.h"

/* Hudi replaces the file in several steps, and a reader can fall between each two. */
#define READ_ATTEMPTS 3

const char *
table_checksum(MemPool *pool, const char *database, const char *name)
{
	const char *text = pool_printf(pool, "%s.%s", database, name);

	return pool_printf(pool, "%u", libdeflate_crc32(0, text, strlen(text)));
}

/* Returns why the text cannot be parsed, or NULL. */
static const char *
parse_file(MemPool *pool, const char *path, Slice text, Properties *properties)
{
	if (!properties_parse(pool, text, properties))
		return memchr(text.data, '\0', text.size) != NULL
				   ? "it has zero bytes, as UTF-16 does, but a properties file is in ISO 8859-1"
				   : "it has a \\u that is not followed by the four digits of a character";
	properties->path = path;
	return NULL;
}

/* What is wrong with this copy of the properties, or NULL. */
static const char *
find_damage(MemPool *pool, const char *path, Slice text, Properties *properties)
{
	const char *malformed = parse_file(pool, path, text, properties);

	if (malformed != NULL)
		return malformed;

	const char *name = setting_text(properties, KEY_NAME, NULL);
	const char *database = setting_text(properties, "hoodie.database.name", "");
	const char *checksum = setting_text(properties, KEY_CHECKSUM, NULL);

	if (name == NULL)
		return KEY_NAME " is missing";
	if (checksum != NULL && strcmp(checksum, table_checksum(pool, database, name)) != 0)
		return pool_printf(pool,
						   KEY_CHECKSUM " \"%s\" does not match the table's name, which in "
										"ISO 8859-1 reads \"%s%s%s\"",
						   checksum, database, database[0] != '\0' ? "." : "", name);
	return NULL;
}

static Properties
load_hudi_properties(MemPool *pool, const char *location)
{
	const char *path = pool_printf(pool, "%s/" PROPERTIES_FILE, location);
	const char *backup_path = pool_printf(pool, "%s/" BACKUP_FILE, location);
	const char *damage = NULL;

	for (int i = 0; i < READ_ATTEMPTS; i++)
	{
		Properties current;
		Properties backup;
		Slice text;
		bool found = storage_read_file(pool, path, &text);

		damage = found ? find_damage(pool, path, text, &current) : NULL;

		bool sound = found && damage == NULL;

		/* A file without a checksum may be half written, but only while there is a backup. */
		if (sound && properties_get(&current, KEY_CHECKSUM) != NULL)
			return current;
		if (storage_read_file(pool, backup_path, &text) &&
			find_damage(pool, backup_path, text, &backup) == NULL)
			return backup;
		if (sound)
			return current;
	}
	if (damage != NULL)
		fail_damaged(path, "%s", damage);
	fail_with_hint(SQLSTATE_UNDEFINED_FILE, "A Hudi table's folder holds " PROPERTIES_FILE ".",
				   "there is no Hudi table at \"%s\"", location);
}

static Properties
load_own_properties(MemPool *pool, const char *location)
{
	const char *path = pool_printf(pool, "%s/" OWN_PROPERTIES_FILE, location);
	Properties own = {0};
	Slice text;

	if (!storage_read_file(pool, path, &text))
		return own;

	const char *malformed = parse_file(pool, path, text, &own);

	if (malformed != NULL)
		fail_damaged(path, "%s", malformed);

	/* The version is written last, so a file that is cut short lacks it. */
	if (setting(&own, KEY_OWN_VERSION, NULL) == NULL)
		fail_damaged(path, KEY_OWN_VERSION " is missing");
	if (!setting_is(&own, KEY_OWN_VERSION, OWN_VERSION))
		fail_with_hint(SQLSTATE_NOT_SUPPORTED, "Upgrade hudi_fdw.",
					   "cannot read \"%s\": it has format version %s", path,
					   setting(&own, KEY_OWN_VERSION, ""));
	return own;
}

TableProperties
table_properties_load(MemPool *pool, const char *location)
{
	Properties hudi = load_hudi_properties(pool, location);

	return (TableProperties){hudi, load_own_properties(pool, location)};
}

/* On a local disk Hadoop keeps ".<name>.crc" beside a file, and fails if the two disagree. */
static void
remove_hadoop_checksum(MemPool *pool, const char *folder, const char *file)
{
	storage_remove(pool_printf(pool, "%s/.%s.crc", folder, strrchr(file, '/') + 1));
}

void
table_file_replace(MemPool *pool, const char *location, const char *file, Slice text)
{
	const char *folder =
		pool_printf(pool, "%s/%.*s", location, (int) (strrchr(file, '/') - file), file);
	const char *draft =
		pool_printf(pool, "%s/.properties_%llx.tmp", folder, (unsigned long long) random_number());

	remove_hadoop_checksum(pool, folder, file);
	storage_sync_folder(folder);
	storage_write_file(draft, text);
	storage_rename(draft, pool_printf(pool, "%s/%s", location, file));
	storage_sync_folder(folder);
}

/*
 * Hudi keeps a backup while it deletes the file and writes it anew. A rename needs none, and
 * leaves what that protocol leaves: the new file, and no backup of an interrupted update.
 */
void
table_properties_replace(MemPool *pool, const char *location, Slice text)
{
	const char *folder = pool_printf(pool, "%s/" HOODIE_FOLDER, location);

	table_file_replace(pool, location, PROPERTIES_FILE, text);
	storage_remove(pool_printf(pool, "%s/" BACKUP_FILE, location));
	remove_hadoop_checksum(pool, folder, BACKUP_FILE);
	storage_sync_folder(folder);
}

void
own_properties_write(MemPool *pool, const TableConfig *config, const Properties *kept)
{
	ByteBuf text = buf_new(pool);

	for (size_t i = 0; i < kept->count; i++)
	{
		const char *key = kept->entries[i].key;

		if (strcmp(key, KEY_OWN_SCOPE) != 0 && strcmp(key, KEY_OWN_VERSION) != 0 &&
			!is_index_setting(key))
			properties_append(&text, key, kept->entries[i].value);
	}
	properties_append(&text, KEY_OWN_SCOPE, config->key_is_global ? "global" : "partition");
	index_settings_append_own(config, &text);
	properties_append(&text, KEY_OWN_VERSION, OWN_VERSION);
	table_file_replace(pool, config->location, OWN_PROPERTIES_FILE, buf_slice(&text));
}
