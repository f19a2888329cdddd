/* The XML of a store's replies, through expat. */
#pragma once

#include "base/bytes.h"

typedef struct XmlElement
{
	const char *path; /* of names from the root, such as "Error/Code" */
	const char *text; /* what follows its last child */
} XmlElement;

/* In the order in which they end, so the root is last. */
typedef struct XmlElements
{
	XmlElement *elements;
	size_t count; /* 0 unless the document is well-formed */
} XmlElements;

XmlElements xml_parse(MemPool *pool, Slice document);

/* Of the first such element, or NULL. */
const char *xml_text(XmlElements document, const char *path);
