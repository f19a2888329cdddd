/* The XML of a store's replies. */
#include "storage/s3/xml.h"

#include <expat.h>
#include <limits.h>

#define LONGEST_PATH 256

typedef struct Parsing
{
	XML_Parser parser;
	MemPool *pool;
	XmlElements found;
	ByteBuf path;
	ByteBuf text;
} Parsing;

static void
free_parser(void *arg)
{
	XML_ParserFree(((Parsing *) arg)->parser);
}

static void
start_element(void *arg, const char *name, const char **attributes)
{
	Parsing *parsing = arg;

	buf_append_byte(&parsing->path, '/');
	buf_append_text(&parsing->path, name);
	parsing->text.size = 0;
	if (parsing->path.size > LONGEST_PATH)
		(void) XML_StopParser(parsing->parser, false);
}

static void
end_element(void *arg, const char *name)
{
	Parsing *parsing = arg;
	MemPool *pool = parsing->pool;

	*POOL_PUSH(pool, parsing->found.elements, parsing->found.count) =
		(XmlElement){pool_strdup(pool, buf_text(&parsing->path) + 1),
					 pool_strdup(pool, buf_text(&parsing->text))};
	parsing->path.size -= strlen(name) + 1;
	parsing->text.size = 0;
}

static void
add_text(void *arg, const char *text, int length)
{
	buf_append(&((Parsing *) arg)->text, text, (size_t) length);
}

/* No reply has one, and its entities could expand without bound. */
static void
refuse_doctype(void *arg, const char *name, const char *system, const char *public, int has_subset)
{
	(void) XML_StopParser(((Parsing *) arg)->parser, false);
}

XmlElements
xml_parse(MemPool *pool, Slice document)
{
	Parsing *parsing = POOL_NEW(pool, Parsing);

	/* A store sends spaces while it works, to keep the connection alive. */
	while (document.size > 0 && document.data[0] <= ' ')
		document = slice_of(document.data + 1, document.size - 1);
	if (document.size == 0 || document.size > INT_MAX)
		return (XmlElements){0};
	*parsing = (Parsing){.pool = pool, .path = buf_new(pool), .text = buf_new(pool)};
	pool_defer(pool, free_parser, parsing);
	parsing->parser = XML_ParserCreate(NULL);
	if (parsing->parser == NULL)
		fail(SQLSTATE_OUT_OF_MEMORY, "out of memory: could not create an XML parser");
	XML_SetUserData(parsing->parser, parsing);
	XML_SetElementHandler(parsing->parser, start_element, end_element);
	XML_SetCharacterDataHandler(parsing->parser, add_text);
	XML_SetStartDoctypeDeclHandler(parsing->parser, refuse_doctype);
	if (XML_Parse(parsing->parser, (const char *) document.data, (int) document.size, true) !=
		XML_STATUS_OK)
		return (XmlElements){0};
	return parsing->found;
}

const char *
xml_text(XmlElements document, const char *path)
{
	for (size_t i = 0; i < document.count; i++)
		if (strcmp(document.elements[i].path, path) == 0)
			return document.elements[i].text;
	return NULL;
}
