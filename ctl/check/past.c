/* ctl/check/past.c: asks the daemon for a range of time, and keeps the replies as a saved run. */
#include "ctl/check/past.h"

#include "base/when.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

int past_parse(const struct invocation *invocation, const char *option, struct past *ret)
{
	const char *text = option_value(invocation, option), *dots = strstr(text, "..");
	char why[WHEN_WHY_SIZE] = "expected FROM..TO, such as -2h..-1h or 03:00..03:15", *first;
	double now = wall_seconds();
	int r = -1;

	*ret = (struct past){ .from = NAN, .to = NAN };
	first = dots ? must(strndup(text, (size_t)(dots - text))) : NULL;
	if (first && when_parse(first, now, &ret->since, why) == 0)
		r = when_parse(dots[2] ? dots + 2 : "now", now, &ret->until, why);
	free(first);
	if (r < 0)
		return fail_usage(invocation, "--%s '%s': %s", option, text, why);
	if (ret->until <= ret->since)
		return fail_usage(invocation, "--%s '%s' ends before it begins", option, text);
	return 0;
}

void past_stop_short_of(struct past *past, const struct past *next)
{
	double border = floor(next->since);

	if (past->since < border && past->until > border && past->until < border + 1)
		past->until = border;
}

static int add_reply(const struct invocation *invocation, const json_t *request, struct past *past,
		     struct buffer *text)
{
	struct stream stream;
	int status = ask_rows(invocation, request, &stream);

	if (status)
		return status;
	buffer_add_format(text, "%c\"%s\":%s", text->size ? ',' : '{', row_text(request, "op"),
			  stream.head);
	while (stream_next(&stream)) {
		past->from = fmin(past->from, row_number(row_over(stream.row, "range"), "from"));
		past->to = fmax(past->to, row_number(row_over(stream.row, "range"), "to"));
		buffer_add_text(text, stream.n_rows > 1 ? "," : "");
		buffer_add(text, stream.text, stream.length);
	}
	buffer_add_text(text, stream.tail ? stream.tail : "");
	return ask_end(&stream);
}

int past_open(const struct invocation *invocation, struct past *past, struct saved *ret)
{
	static const char *const ops[] = { "get", "states", "mmu" };
	char since[TEXT_CLOCK_SIZE], until[TEXT_CLOCK_SIZE];
	int status = 0;

	for (size_t i = 0; status == 0 && i < sizeof(ops) / sizeof(*ops); i++) {
		json_t *request;

		status = selection_request(invocation, ops[i], &request);
		if (status)
			break;
		(void)json_object_set_new(request, "since", json_real(fmax(past->since, 0)));
		(void)json_object_set_new(request, "until", json_real(past->until));
		if (strcmp(ops[i], "states") == 0)
			(void)json_object_set_new(request, "by", json_string("type"));
		status = add_reply(invocation, request, past, &ret->text);
		json_decref(request);
	}
	if (status == 0 && isnan(past->from))
		status = fail("the history has nothing from %s to %s",
			      text_clock(since, past->since, true),
			      text_clock(until, past->until, true));
	buffer_add_byte(&ret->text, '}');
	return status ? status : saved_open_text("the history", ret->text, ret);
}
