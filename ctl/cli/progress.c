/* ctl/cli/progress.c: draws the line of progress. */
#include "ctl/cli/progress.h"

#include "base/units.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_DELAY_NS (200 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)
#define ERASE_TO_END "\033[K"

static bool may_draw(void)
{
	const char *term = getenv("TERM");
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	/* A terminal that is not our controlling one has no foreground. */
	return isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0) &&
	       (foreground <= 0 || foreground == getpgrp());
}

static char *bar(double fraction)
{
	static const char full[] = "####################";
	int width = (int)sizeof(full) - 1;

	if (!(fraction >= 0))
		return text_format("%s", "");
	if (fraction > 1)
		fraction = 1;
	return text_format("[%-*.*s] %3d %%  ", width, (int)(fraction * width), full,
			   (int)(fraction * 100));
}

void progress_show(struct progress *progress, double fraction, const char *format, ...)
{
	int64_t now = monotonic_ns();
	char *what, *line, *safe;
	va_list args;

	if (progress->next_ns == 0)
		progress->next_ns = now + FIRST_DELAY_NS;
	if (now < progress->next_ns)
		return;
	progress->next_ns = now + REDRAW_NS;
	if (!may_draw())
		return;
	va_start(args, format);
	what = text_vformat(format, args);
	va_end(args);
	line = bar(fraction);
	text_append(&line, "%s  (Ctrl-C stops here)", what);
	safe = text_safe(line);
	/* A line that wrapped could not be drawn over. */
	(void)fprintf(stderr, "\r%.*s" ERASE_TO_END, (int)text_fit(safe, text_columns(stderr) - 1),
		      safe);
	(void)fflush(stderr);
	progress->drawn = true;
	free(safe);
	free(line);
	free(what);
}

void progress_clear(struct progress *progress)
{
	if (!progress->drawn)
		return;
	(void)fputs("\r" ERASE_TO_END, stderr);
	(void)fflush(stderr);
	progress->drawn = false;
}
