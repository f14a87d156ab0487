/* proto/trace/record.c: reads an event's declaration of its fields. */
#include "proto/trace/record.h"

#include <stdbool.h>
#include <string.h>

#define SEPARATORS " \t\n,"
#define FIELD_NAME_MAX 64

static const char *const type_names[] = {
	[SHM_FIELD_INT] = "int",
	[SHM_FIELD_UINT] = "uint",
	[SHM_FIELD_FLOAT] = "float",
	[SHM_FIELD_STR] = "str",
};

const char *shm_field_type_name(enum shm_field_type type)
{
	return type >= SHM_FIELD_INT && type <= SHM_FIELD_STR ? type_names[type] : "unknown";
}

/* As in C, whatever the locale, so that filters and CTF can spell it. */
static bool is_identifier(const char *name, size_t length)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

	return length > 0 && length <= FIELD_NAME_MAX && strspn(name, allowed) == length &&
	       !(name[0] >= '0' && name[0] <= '9');
}

static const char *parse_field(const char *text, size_t length, struct shm_field *ret)
{
	size_t name_length = strcspn(text, ":" SEPARATORS);
	const char *type = text + name_length + 1;

	if (name_length == length)
		return "a field must be NAME:TYPE";
	if (!is_identifier(text, name_length))
		return "a field's name must be up to 64 letters, digits and _, and start with no "
		       "digit";
	length -= name_length + 1;
	for (enum shm_field_type t = SHM_FIELD_INT; t <= SHM_FIELD_STR; t++) {
		if (strlen(type_names[t]) == length && strncmp(type, type_names[t], length) == 0) {
			*ret = (struct shm_field){ text, (uint32_t)name_length, t };
			return NULL;
		}
	}
	return "a field's type must be int, uint, float or str";
}

int shm_fields_parse(const char *declaration, struct shm_field fields[SHM_FIELDS_MAX],
		     const char **why)
{
	const char *p = declaration;
	unsigned count = 0;

	for (p += strspn(p, SEPARATORS); *p; p += strspn(p, SEPARATORS)) {
		size_t length = strcspn(p, SEPARATORS);

		*why = count < SHM_FIELDS_MAX ? parse_field(p, length, &fields[count])
					      : "there are more than 32 fields";
		for (unsigned i = 0; !*why && i < count; i++)
			if (strncmp(fields[i].name, p, fields[i].name_length + 1) == 0)
				*why = "two fields have one name";
		if (*why)
			return -1;
		count++;
		p += length;
	}
	return (int)count;
}
