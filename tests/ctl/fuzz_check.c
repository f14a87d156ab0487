/* Any text is either refused with a reason, or gives a condition that can be judged and retyped. */
#include "ctl/check/verdict.h"
#include "ctl/cli/text.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char reply_text[] =
	"{\"ok\":true,\"rows\":[{\"app\":\"a\",\"name\":\"p\",\"kind\":\"phase\",\"unit\":\"ns\","
	"\"over\":{\"total\":{\"count\":1,\"p99\":5,\"avg\":null,"
	"\"counters\":{\"idle\":{\"share\":0.5}},"
	"\"mmu\":[{\"window_ns\":10000000,\"value\":0.5,\"exact\":false}]}}},"
	"{\"app\":\"a\",\"name\":\"g\",\"kind\":\"gauge\",\"unit\":\"KiB\",\"value\":-2.5}]}\n";

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void answer(void *context, const json_t *request, struct buffer *out)
{
	(void)context;
	require(request != NULL);
	buffer_add_text(out, reply_text);
}

static void judge(const struct condition *condition)
{
	struct connection *connection =
		connection_open_local(&(struct responder){ .answer = answer });
	struct verdict verdict =
		verdict_ask(connection, condition, LEVEL_CRITICAL, &(struct scope){ 0 });
	json_t *result = verdict_json(condition, &verdict);

	require(result && *verdict.text);
	json_decref(result);
	verdict_done(&verdict);
	connection_close(connection);
}

/* --warn with a limit alone builds an expression in this way. */
static void retype(const struct condition *condition)
{
	char *text = text_format("%s %s 0", condition->figure, condition->operator_text);
	char why[CONDITION_WHY_SIZE];
	struct condition again;

	require(condition_parse(text, &again, why) == 0);
	require(again.subject == condition->subject && again.accepts == condition->accepts &&
		strcmp(again.field.name, condition->field.name) == 0 &&
		again.horizon == condition->horizon);
	condition_done(&again);
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = must(strndup((const char *)data, size)), why[CONDITION_WHY_SIZE] = "";
	struct condition condition;

	if (condition_parse(text, &condition, why) == 0) {
		judge(&condition);
		retype(&condition);
	} else {
		require(*why != '\0');
	}
	free(text_safe(text));
	condition_done(&condition);
	free(text);
	return 0;
}
