/* The server process's own credentials. */
#include "postgres.h"

#include "common/string.h"
#include "lib/stringinfo.h"
#include "storage/fd.h"

#include "pg/catalog/process_credentials.h"

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The names in the environment. The file has them in lower case. */
static const char *const names[] = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
									"AWS_SESSION_TOKEN"};

bool
credential_is_valid(const char *text)
{
	const char *end = text;

	while (*end > ' ' && *end <= '~')
		end++;
	return end > text && *end == '\0';
}

static char *
trim(char *text)
{
	text += strspn(text, SPACES);
	for (char *end = text + strlen(text); end > text && strchr(SPACES, end[-1]) != NULL;)
		*--end = '\0';
	return text;
}

static FILE *
open_credentials_file(void)
{
	const char *named = getenv("AWS_SHARED_CREDENTIALS_FILE");
	char home[MAXPGPATH];

	if (named != NULL)
		return AllocateFile(named, "r");
	return get_home_path(home) ? AllocateFile(psprintf("%s/.aws/credentials", home), "r") : NULL;
}

static void
read_profile(FILE *file, const char *profile, const char **values)
{
	StringInfoData buffer;
	bool is_in_profile = false;

	initStringInfo(&buffer);
	while (pg_get_line_buf(file, &buffer))
	{
		bool has_mark = strncmp(buffer.data, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0;
		char *rest = trim(buffer.data + (has_mark ? strlen(BYTE_ORDER_MARK) : 0));
		bool is_heading = rest[0] == '[';
		const char *name = trim(strsep(&rest, is_heading ? "]" : "=") + is_heading);

		if (is_heading)
			is_in_profile = strcmp(name, profile) == 0;
		for (size_t i = 0; !is_heading && is_in_profile && rest != NULL && i < lengthof(names); i++)
			if (pg_strcasecmp(name, names[i]) == 0)
				values[i] = pstrdup(trim(rest));
	}
}

static bool
take_if_whole(S3Store *store, const char *const *values)
{
	const char *token = values[2] != NULL ? values[2] : "";

	if (values[0] == NULL || values[1] == NULL || !credential_is_valid(values[0]) ||
		!credential_is_valid(values[1]) || (token[0] != '\0' && !credential_is_valid(token)))
		return false;
	store->access_key_id = values[0];
	store->secret_access_key = values[1];
	store->session_token = token;
	return true;
}

bool
process_credentials_find(S3Store *store)
{
	const char *in_environment[] = {getenv(names[0]), getenv(names[1]), getenv(names[2])};
	const char *in_file[lengthof(names)] = {0};
	const char *profile = getenv("AWS_PROFILE");

	if (take_if_whole(store, in_environment))
		return true;

	FILE *file = open_credentials_file();

	if (file == NULL)
		return false;
	read_profile(file, profile != NULL ? profile : "default", in_file);
	(void) FreeFile(file);
	return take_if_whole(store, in_file);
}
