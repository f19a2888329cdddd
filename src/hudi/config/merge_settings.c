/* Which record of a key stands, as each table version records it. */
#include "hudi/config/merge_settings.h"

#include <strings.h>

#define KEY_PRECOMBINE "hoodie.table.precombine.field"
#define KEY_ORDERING "hoodie.table.ordering.fields"
#define KEY_PAYLOAD "hoodie.compaction.payload.class"
#define KEY_MODE "hoodie.record.merge.mode"
#define KEY_STRATEGY "hoodie.record.merge.strategy.id"
#define KEY_OLD_STRATEGY "hoodie.compaction.record.merger.strategy"
#define KEY_PARTIAL_UPDATE "hoodie.table.partial.update.mode"
#define KEY_DELETE_FIELD "hoodie.payload.delete.field"
#define KEY_DELETE_MARKER "hoodie.payload.delete.marker"
#define MERGE_PROPERTY "hoodie.record.merge.property."

#define PAYLOAD_PACKAGE "org.apache.hudi.common.model."
#define DMS_PAYLOAD PAYLOAD_PACKAGE "AWSDmsAvroPayload"
#define STRATEGY_OF_PAYLOAD "00000000-0000-0000-0000-000000000000"

static const struct
{
	const char *name;
	const char *strategy;
	const char *payload;
	const char *other_payload;
} modes[MERGE_CUSTOM] = {
	[MERGE_BY_COMMIT_TIME] = {"COMMIT_TIME_ORDERING", "ce9acb64-bde0-424c-9b91-f6ebba25356d",
							  PAYLOAD_PACKAGE "OverwriteWithLatestAvroPayload", DMS_PAYLOAD},
	[MERGE_BY_EVENT_TIME] = {"EVENT_TIME_ORDERING", "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5",
							 PAYLOAD_PACKAGE "DefaultHoodieRecordPayload",
							 PAYLOAD_PACKAGE "EventTimeAvroPayload"},
};

/* Names, strategies and payload classes cannot be taken for each other. */
static MergeMode
mode_called(const char *text)
{
	MergeMode mode = 0;

	while (mode < MERGE_CUSTOM && strcasecmp(text, modes[mode].name) != 0 &&
		   strcmp(text, modes[mode].strategy) != 0 && strcmp(text, modes[mode].payload) != 0 &&
		   strcmp(text, modes[mode].other_payload) != 0)
		mode++;
	return mode;
}

static NameList
read_ordering_fields(MemPool *pool, const TableProperties *properties)
{
	const char *key =
		setting_text(&properties->hudi, KEY_ORDERING, NULL) != NULL ? KEY_ORDERING : KEY_PRECOMBINE;
	NameList hudi = setting_names(pool, &properties->hudi, key);
	NameList own = setting_names(pool, &properties->own, KEY_OWN_ORDERING);

	/* Our longer list holds until another engine changes the field that it starts with. */
	return hudi.count == 1 && own.count > 1 && strcmp(own.names[0], hudi.names[0]) == 0 ? own
																						: hudi;
}

/* The setting that decides how records merge; its key says what kind of setting it is. */
static Property
deciding_setting(const Properties *hudi, int version)
{
	const char *mode = setting(hudi, KEY_MODE, "CUSTOM");
	const char *strategy =
		setting(hudi, KEY_STRATEGY, setting(hudi, KEY_OLD_STRATEGY, STRATEGY_OF_PAYLOAD));
	const char *payload = setting(hudi, KEY_PAYLOAD, NULL);
	bool has_strategy = strcmp(strategy, STRATEGY_OF_PAYLOAD) != 0;

	if (setting(hudi, KEY_PARTIAL_UPDATE, NULL) != NULL &&
		!setting_is(hudi, KEY_PARTIAL_UPDATE, "NONE"))
		return (Property){"the partial update mode", setting(hudi, KEY_PARTIAL_UPDATE, "")};
	if (version >= 8 && strcasecmp(mode, "CUSTOM") != 0)
		return (Property){"the merge mode", mode};

	/* Version 6 records the strategy of event time whatever its payload class is. */
	if (has_strategy && (payload == NULL || mode_called(strategy) == MERGE_CUSTOM))
		return (Property){"the record merger", strategy};
	if (payload != NULL)
		return (Property){"the payload class", payload};
	return (Property){"the merge mode", setting(hudi, KEY_MODE, modes[MERGE_BY_EVENT_TIME].name)};
}

static void
read_delete_marker(MemPool *pool, const Properties *hudi, TableConfig *config)
{
	bool is_dms = setting_is(hudi, KEY_PAYLOAD, DMS_PAYLOAD);
	const char *field = setting(hudi, MERGE_PROPERTY KEY_DELETE_FIELD,
								setting(hudi, KEY_DELETE_FIELD, is_dms ? "Op" : NULL));
	const char *marker = setting_text(hudi, MERGE_PROPERTY KEY_DELETE_MARKER,
									  setting_text(hudi, KEY_DELETE_MARKER, is_dms ? "D" : NULL));

	if (field != NULL && marker != NULL)
	{
		config->delete_field = pool_strdup(pool, field);
		config->delete_marker = pool_strdup(pool, marker);
	}
}

void
merge_settings_read(MemPool *pool, const TableProperties *properties, TableConfig *config)
{
	Property decider = deciding_setting(&properties->hudi, config->version);

	config->ordering_fields = read_ordering_fields(pool, properties);
	config->merge_mode = mode_called(decider.value);
	if (config->merge_mode == MERGE_CUSTOM)
		config->custom_merge = pool_printf(pool, "%s %s", decider.key, decider.value);
	if (config->merge_mode == MERGE_BY_EVENT_TIME && config->ordering_fields.count == 0)
		config->merge_mode = MERGE_BY_COMMIT_TIME;
	read_delete_marker(pool, &properties->hudi, config);
}

void
merge_settings_append(const TableConfig *config, ByteBuf *to, ByteBuf *own)
{
	NameList ordering = config->ordering_fields;
	MergeMode mode = ordering.count > 0 ? MERGE_BY_EVENT_TIME : MERGE_BY_COMMIT_TIME;

	if (config->version >= 8)
		properties_append(to, KEY_MODE, modes[mode].name);
	if (config->version == 8)
		properties_append(to, KEY_STRATEGY, modes[mode].strategy);
	if (config->version >= 9)
		append_names(to, KEY_ORDERING, ordering);
	else
	{
		/* These versions have room for one field. */
		properties_append(to, KEY_PAYLOAD, modes[mode].payload);
		append_names(to, KEY_PRECOMBINE, (NameList){ordering.names, LESSER(ordering.count, 1)});
		if (ordering.count > 1)
			append_names(own, KEY_OWN_ORDERING, ordering);
	}
}
