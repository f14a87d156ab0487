/* libFuzzer: what a caller sends, cut into lines and parsed. Each refusal must itself be JSON. */
#include "base/emit.h"
#include "base/pattern.h"
#include "daemon/serve/lines.h"
#include "proto/horizon.h"
#include "proto/request.h"

#include <stdlib.h>
#include <string.h>

#define LINE_LIMIT 2048
#define PIECE_SIZE 61

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_refusal(const char *why)
{
	struct emit *out = emit_new_text();
	const char *text;
	json_t *parsed;
	size_t size;

	emit_object(out, NULL);
	emit_string(out, "message", why);
	emit_end(out);
	text = emit_text(out, &size);
	parsed = json_loadb(text, size, 0, NULL);
	if (*why == '\0' || !parsed || memchr(text, '\n', size) != text + size - 1)
		abort();
	json_decref(parsed);
	emit_free(out);
}

static void take_line(const struct request_line *line)
{
	static const struct shm_label label = { "key", "value" };
	char why[REQUEST_WHY_SIZE] = "";
	struct request request;

	if (request_parse(line->text, line->size, &request, why) < 0) {
		check_refusal(why);
		return;
	}
	if (request_check_keys(&request, "match exclude app by over for", why) < 0)
		check_refusal(why);
	for (size_t i = 0; i < request.match.n; i++)
		(void)pattern_match(request.match.items[i], "gc.pause.mark", &label, 1);
	if (!request.op || request.pid < 0 || request.over >> HORIZONS)
		abort();
	request_done(&request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct request_lines lines = { 0 };

	for (size_t done = 0, piece = 1; piece > 0; done += piece) {
		struct request_line line;

		piece = size - done < PIECE_SIZE ? size - done : PIECE_SIZE;
		if (lines_add(&lines, (const char *)data + done, piece) < 0)
			abort();
		while ((line = lines_peek(&lines, LINE_LIMIT)).kind != LINE_NONE) {
			if (line.kind == LINE_TEXT)
				take_line(&line);
			lines_drop(&lines, &line);
		}
	}
	lines_done(&lines);
	return 0;
}
