/* daemon/trace/where.c: tests a record against a parsed condition. */
#include "base/suggest.h"
#include "base/units.h"
#include "daemon/trace/where_tree.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* In a binding, beside the index of a field. */
#define ALWAYS_FALSE (-1)
#define ALWAYS_TRUE (-2)
#define RECORD_TIME (-3)

enum builtin {
	BUILTIN_NAME,
	BUILTIN_KIND,
	BUILTIN_APP,
	BUILTIN_THREAD,
	BUILTIN_PID,
	BUILTIN_TID,
	BUILTIN_TIME,
	BUILTINS
};

static const char *const builtin_names[BUILTINS] = { "name", "kind", "app",    "thread",
						     "pid",  "tid",  "time_ns" };

static enum builtin find_builtin(const char *name)
{
	enum builtin builtin = 0;

	while (builtin < BUILTINS && strcmp(builtin_names[builtin], name) != 0)
		builtin++;
	return builtin;
}

static int find_field(const struct shm_field *fields, size_t n, const char *name)
{
	for (size_t i = 0; i < n; i++)
		if (strlen(name) == fields[i].name_length &&
		    memcmp(name, fields[i].name, fields[i].name_length) == 0)
			return (int)i;
	return -1;
}

static const char *find_label(const struct definition *definition, const char *key)
{
	struct shm_label labels[SHM_LABELS_MAX];

	for (size_t i = definition_labels(definition, labels); i-- > 0;)
		if (strcmp(labels[i].key, key) == 0)
			return labels[i].value;
	return NULL;
}

static enum where_outcome compare_number(const struct where_term *term, long double number)
{
	if (!term->is_number)
		return WHERE_UNLIKE;
	if (number == term->number)
		return WHERE_EQUAL;
	return number < term->number ? WHERE_LESS : WHERE_GREATER;
}

/* Text that is a number, as a label often is, compares as one with a number. */
static enum where_outcome compare_text(const struct where_term *term, const char *text)
{
	int64_t integer;
	double real;

	if (!term->text)
		return WHERE_UNLIKE;
	if ((term->is_glob ? fnmatch(term->text, text, 0) : strcmp(term->text, text)) == 0)
		return WHERE_EQUAL;
	if (term->is_number && units_parse_integer(text, &integer) == 0)
		return compare_number(term, (long double)integer);
	if (term->is_number && units_parse_number(text, NULL, &real) == 0)
		return compare_number(term, real);
	return WHERE_UNLIKE;
}

static enum where_outcome compare(const struct where_term *term, const struct value *value)
{
	char text[VALUE_TEXT_SIZE];

	if (value_is_null(value))
		return term->text ? WHERE_UNLIKE : WHERE_EQUAL;
	switch (value->type) {
	case SHM_FIELD_INT:
		return compare_number(term, (long double)value->integer);
	case SHM_FIELD_UINT:
		return compare_number(term, (long double)value->natural);
	case SHM_FIELD_FLOAT:
		return compare_number(term, value->real);
	default:
		value_text(value, text);
		return compare_text(term, text);
	}
}

/* The outcome of a term that names no field, or 0 if it names nothing at all. */
static unsigned compare_constant(const struct where_term *term, const struct chunk_view *view,
				 const struct chunk_series *series)
{
	const char *label = find_label(series->definition, term->name);

	if (label)
		return compare_text(term, label);
	switch (find_builtin(term->name)) {
	case BUILTIN_NAME:
		return compare_text(term, series->name);
	case BUILTIN_KIND:
		return compare_text(term, shm_kind_name(series->definition->kind));
	case BUILTIN_APP:
		return compare_text(term, view->names[CHUNK_APP]);
	case BUILTIN_THREAD:
		return compare_text(term, view->names[CHUNK_THREAD]);
	case BUILTIN_PID:
		return compare_number(term, view->chunk->pid);
	case BUILTIN_TID:
		return compare_number(term, view->chunk->tid);
	default:
		return 0;
	}
}

void where_bind(const struct where *where, const struct chunk_view *view,
		const struct chunk_series *series, struct where_binding *ret)
{
	for (size_t i = 0; i < where->n_terms; i++) {
		const struct where_term *term = &where->terms[i];
		int field = find_field(series->fields, series->shape.n_fields, term->name);

		if (field < 0 && find_builtin(term->name) == BUILTIN_TIME &&
		    !find_label(series->definition, term->name))
			field = RECORD_TIME;
		else if (field < 0)
			field = compare_constant(term, view, series) & term->accepts ? ALWAYS_TRUE
										     : ALWAYS_FALSE;
		ret->terms[i] = (int8_t)field;
	}
}

static bool node_holds(const struct where *where, size_t index, const struct where_binding *binding,
		       uint64_t time, const struct value *values)
{
	const struct where_node *node = &where->nodes[index];
	bool holds;

	if (node->operation != WHERE_TERM) {
		holds = node_holds(where, node->left, binding, time, values);
		if (holds == (node->operation == WHERE_AND))
			holds = node_holds(where, node->right, binding, time, values);
	} else if (binding->terms[node->left] == RECORD_TIME) {
		const struct where_term *term = &where->terms[node->left];

		holds = compare_number(term, (long double)time) & term->accepts;
	} else if (binding->terms[node->left] < 0) {
		holds = binding->terms[node->left] == ALWAYS_TRUE;
	} else {
		const struct where_term *term = &where->terms[node->left];

		holds = compare(term, &values[binding->terms[node->left]]) & term->accepts;
	}
	return holds != node->negated;
}

bool where_holds(const struct where *where, const struct where_binding *binding, uint64_t time,
		 const struct value *values)
{
	return node_holds(where, where->n_nodes - 1, binding, time, values);
}

static void offer_name(struct where_term *term, const char *name, size_t length)
{
	struct suggestion near = { .typed = term->name };
	char offered[WHERE_LIKELY_SIZE];

	term->is_known |= strlen(term->name) == length && memcmp(term->name, name, length) == 0;
	(void)snprintf(offered, sizeof(offered), "%.*s", (int)length, name);
	if (*term->likely)
		suggestion_offer(&near, term->likely);
	suggestion_offer(&near, offered);
	if (near.best == offered)
		memcpy(term->likely, offered, sizeof(offered));
}

static void offer_names(struct where_term *term, const struct definition *definition)
{
	struct shm_label labels[SHM_LABELS_MAX];
	struct shm_field room[SHM_FIELDS_MAX];
	const struct shm_field *fields;
	int n_fields = definition_fields(definition, room, &fields);

	for (int i = 0; i < n_fields; i++)
		offer_name(term, fields[i].name, fields[i].name_length);
	for (size_t i = definition_labels(definition, labels); i-- > 0;)
		offer_name(term, labels[i].key, strlen(labels[i].key));
}

void where_note_series(struct where *where, const struct definition *definition)
{
	for (struct where_term *term = where->terms; term < where->terms + where->n_terms; term++) {
		for (size_t i = 0; i < BUILTINS && !where->has_seen_series; i++)
			offer_name(term, builtin_names[i], strlen(builtin_names[i]));
		if (!term->is_known)
			offer_names(term, definition);
	}
	where->has_seen_series = true;
}

bool where_has_unknown_name(const struct where *where, char why[WHERE_WHY_SIZE])
{
	for (size_t i = 0; where->has_seen_series && i < where->n_terms; i++) {
		const struct where_term *term = &where->terms[i];

		if (term->is_known)
			continue;
		(void)snprintf(why, WHERE_WHY_SIZE,
			       "where: nothing that matches has a field or label \"%.48s\"%s%s%s",
			       term->name, *term->likely ? "; did you mean " : "", term->likely,
			       *term->likely ? "?" : "");
		return true;
	}
	return false;
}
