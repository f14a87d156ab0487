/* ctl/top/session.c: reads keys, renews the figures and draws, in turn. */
#include "ctl/top/session.h"

#include "ctl/cli/interrupt.h"
#include "ctl/top/keys.h"
#include "ctl/top/screen.h"

#include <stdlib.h>
#include <unistd.h>

/* The longest sleep: a resize that comes just before poll() does not wake it. */
#define SLEEP_MAX_MS 500

struct top_session {
	struct top_view view;
	struct feed feed;
	int64_t interval_ns;
	int64_t due_ns;
};

static bool wants_figures(const struct top_session *session)
{
	return !session->view.paused || !session->view.panes[0].reply;
}

static void renew(struct top_session *session)
{
	struct top_view *view = &session->view;
	json_t *replies = feed_read(&session->feed);

	if (replies && !view->outdated && wants_figures(session))
		view_take(view, replies);
	json_decref(replies);
	if (!session->feed.replies && wants_figures(session) &&
	    (view->outdated || monotonic_ns() >= session->due_ns)) {
		json_t *requests = view_requests(view);

		feed_ask(&session->feed, requests);
		json_decref(requests);
		session->due_ns = monotonic_ns() + session->interval_ns;
	}
	if (!session->feed.connection && !view->paused)
		view_clear(view);
}

/* False if the terminal has gone. */
static bool wait_for_input(const struct top_session *session)
{
	const struct feed *feed = &session->feed;
	struct pollfd fds[] = {
		{ .fd = STDIN_FILENO, .events = POLLIN },
		{ .fd = feed->replies ? connection_fd(feed->connection) : -1, .events = POLLIN },
	};
	int ms =
		feed->replies || !wants_figures(session) ? SLEEP_MAX_MS : ms_until(session->due_ns);

	(void)interrupt_poll(fds, 2, ms < SLEEP_MAX_MS ? ms : SLEEP_MAX_MS);
	return !(fds[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}

static void loop(struct top_session *session)
{
	do {
		for (int key; !session->view.finished && (key = getch()) != ERR;)
			keys_press(&session->view, key);
		if (session->view.finished)
			return;
		renew(session);
		screen_draw(&session->view, &session->feed);
	} while (wait_for_input(session) && !interrupted());
}

int top_run(const char *dir, json_t *selection, int64_t interval_ns)
{
	struct top_session session = { .feed.dir = dir, .interval_ns = interval_ns };
	const char *terminal = getenv("TERM");
	int status = EXIT_SUCCESS;

	if (connection_open(dir, &session.feed.connection, session.feed.why) < 0)
		return fail("%s", session.feed.why);
	interrupt_catch();
	view_init(&session.view, selection);
	if (draw_begin()) {
		loop(&session);
		draw_end();
	} else {
		status = fail("top cannot draw on a terminal with TERM=%s; try: statctl watch",
			      terminal ? terminal : "");
	}
	view_done(&session.view);
	feed_close(&session.feed);
	return status;
}
