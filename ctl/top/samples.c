/* ctl/top/samples.c: shows what `statctl worst` and `statctl explain` would print. */
#include "ctl/top/samples.h"

#include "base/memory.h"
#include "ctl/client/row.h"
#include "ctl/render/cause.h"
#include "ctl/render/worst.h"
#include "ctl/top/draw.h"

#include <stdlib.h>

static json_t *rows_of(const struct top_samples *samples)
{
	return json_object_get(samples->reply, "rows");
}

void samples_open(struct top_samples *samples, json_t *request)
{
	*samples = (struct top_samples){ .is_open = true, .request = request };
}

void samples_close(struct top_samples *samples)
{
	json_decref(samples->request);
	json_decref(samples->reply);
	json_decref(samples->medians);
	*samples = (struct top_samples){ 0 };
}

void samples_take(struct top_samples *samples, json_t *reply)
{
	json_t *answered = samples->request;

	samples->request =
		samples->reply ? NULL : cause_request(answered, json_object_get(reply, "rows"));
	*(samples->reply ? &samples->medians : &samples->reply) = json_incref(reply);
	json_decref(answered);
}

void samples_move(struct top_samples *samples, int step)
{
	size_t *place = samples->in_one ? &samples->first : &samples->cursor;

	if (step < 0 && *place > 0)
		--*place;
	else if (step > 0 && (samples->in_one || *place + 1 < json_array_size(rows_of(samples))))
		++*place;
}

void samples_enter(struct top_samples *samples, int step)
{
	samples->first = 0;
	if (step < 0 && !samples->in_one)
		samples_close(samples);
	else
		samples->in_one = step > 0 && json_array_size(rows_of(samples)) > 0;
}

/* To be freed. */
static char *screen_text(const struct top_samples *samples)
{
	const json_t *error = json_object_get(samples->reply, "error");
	char *text;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	if (samples->in_one)
		worst_print_parts(out, json_array_get(rows_of(samples), samples->cursor),
				  samples->medians, (size_t)COLS);
	else if (json_array_size(rows_of(samples)) > 0)
		worst_print_list(out, WORST_BRIEF, rows_of(samples), samples->medians);
	else
		(void)fprintf(out, "%s\n",
			      !samples->reply ? "..."
			      : error	      ? row_text(error, "message")
					      : "It has no samples in that time.");
	(void)fclose(out);
	return must(text);
}

void samples_draw(struct top_samples *samples, int top, int height)
{
	char *text = screen_text(samples), *rest = text, *line;
	size_t n_lines = 0, room = height > 1 ? (size_t)height - 1 : 1;

	for (const char *at = text; (at = strchr(at, '\n')); at++)
		n_lines++;
	if (!samples->in_one)
		samples->first = samples->cursor + 2 > room ? samples->cursor + 2 - room : 0;
	else if (samples->first + room > n_lines)
		samples->first = n_lines > room ? n_lines - room : 0;
	move(top, 0);
	draw_text(A_BOLD | draw_style(DRAW_ACCENT), samples->in_one ? " Parts" : " Worst samples");
	for (size_t i = 0; (line = strsep(&rest, "\n")) && i < samples->first + room; i++) {
		attr_t style = !samples->in_one && i == samples->cursor + 1 ? A_REVERSE : A_NORMAL;

		if (i >= samples->first && move(top + 1 + (int)(i - samples->first), 0) == OK)
			draw_text(i == 0 ? A_BOLD : style, "%s", line);
	}
	free(text);
}
