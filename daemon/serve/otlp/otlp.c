/*
 * daemon/serve/otlp/otlp.c: when to gather the metrics, and when to send them again.
 *
 * Each interval gives a round of requests, which a thread sends one by one. Values are cumulative,
 * so a round that still waits for a retry is simply replaced by the next.
 */
#include "daemon/serve/otlp/otlp.h"

#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"
#include "daemon/query/query.h"
#include "daemon/serve/http/audience.h"
#include "daemon/serve/otlp/encode.h"
#include "daemon/serve/otlp/post.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/param.h>

#define REQUEST_SIZE (1 << 20)
#define REQUEST_SIZE_MIN (4 << 10)
#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define BACKOFF_MAX_NS (60 * NS_PER_S)
#define RETRY_AFTER_MAX 3600
#define CAUSE "otlp_points"
#define TOPIC "otlp"

struct otlp {
	const struct backend *backend;
	struct core *core;
	struct event *interval, *retry;
	struct worker *worker;
	struct post post; /* The thread's, while it is busy. */
	bool is_stale;	  /* The settings have changed since `post` took them. */

	struct request request;
	struct query *query;
	struct otlp_encoder *encoder;
	size_t request_size;

	struct buffer requests;
	size_t n_sent;
	bool has_failed; /* In this round. */
	uint64_t backoff_ns;
};

static struct otlp_request *next_request(const struct otlp *otlp)
{
	return otlp->n_sent < BUFFER_COUNT(&otlp->requests, struct otlp_request)
		       ? BUFFER_ITEMS(&otlp->requests, struct otlp_request) + otlp->n_sent
		       : NULL;
}

static void drop_points(struct otlp *otlp, uint64_t count)
{
	if (count > 0)
		drops_add(otlp->core->drops, CAUSE, DROPS_DAEMON, NULL, count);
}

static void end_round(struct otlp *otlp)
{
	for (; next_request(otlp); otlp->n_sent++)
		drop_points(otlp, next_request(otlp)->n_points);
	otlp_requests_done(&otlp->requests);
	otlp->n_sent = 0;
	otlp->has_failed = false;
}

static bool take_settings(struct otlp *otlp)
{
	const struct config *config = &otlp->core->config;
	struct post *post = &otlp->post;

	post_done(post);
	post->endpoint = strdup(config->otlp.endpoint);
	post->headers_file = strdup(config->otlp.headers_file);
	post->ca_file = strdup(config->otlp.ca_file);
	otlp->is_stale = !post->endpoint || !post->headers_file || !post->ca_file;
	return !otlp->is_stale;
}

static void send_next(struct otlp *otlp)
{
	if (!next_request(otlp) || (otlp->is_stale && !take_settings(otlp)))
		end_round(otlp);
	else if (!evtimer_pending(otlp->retry, NULL))
		worker_start(otlp->worker);
}

static void run_post(void *context)
{
	struct otlp *otlp = context;

	post_send(&otlp->post, &next_request(otlp)->body);
}

/* The jitter keeps the hosts of a fleet from coming back all at once. */
static void back_off(struct otlp *otlp)
{
	uint64_t asked = MIN(otlp->post.retry_after, RETRY_AFTER_MAX) * NS_PER_S;

	otlp->backoff_ns = MIN(MAX(2 * otlp->backoff_ns, FIRST_BACKOFF_NS), BACKOFF_MAX_NS);
	(void)daemon_set_timer(otlp->retry, (asked > 0 ? asked : otlp->backoff_ns / 2) +
						    daemon_now() / 7 % (otlp->backoff_ns / 2));
}

static void on_posted(void *context)
{
	struct otlp *otlp = context;
	const struct otlp_request *request = next_request(otlp);
	const struct post *post = &otlp->post;

	/* What was gathered under the old settings may be of users that are now to stay here. */
	if (otlp->is_stale) {
		otlp->n_sent += post->outcome == POST_TAKEN;
		end_round(otlp);
		return;
	}
	if (post->why[0])
		drops_warn(otlp->core->drops, TOPIC, "cannot push to the OTLP collector: %s",
			   post->why);
	if (post->outcome == POST_TRY_AGAIN) {
		back_off(otlp);
		return;
	}
	if (post->outcome == POST_TOO_LARGE)
		otlp->request_size =
			MIN(otlp->request_size, MAX(request->body.size / 2, REQUEST_SIZE_MIN));
	drop_points(otlp, post->outcome == POST_TAKEN ? MIN(post->rejected, request->n_points)
						      : request->n_points);
	otlp->has_failed |= post->why[0] != '\0';
	otlp->backoff_ns = 0;
	otlp->n_sent++;
	if (!next_request(otlp) && !otlp->has_failed)
		drops_warn_clear(otlp->core->drops, TOPIC);
	send_next(otlp);
}

static void on_retry(evutil_socket_t fd, short what, void *otlp)
{
	(void)fd, (void)what;
	send_next(otlp);
}

static void end_query(struct otlp *otlp)
{
	query_free(otlp->query);
	otlp_encoder_free(otlp->encoder);
	otlp->query = NULL;
	otlp->encoder = NULL;
}

static int on_metric(void *context, const struct op_call *call, const void *metric)
{
	(void)call;
	return otlp_encoder_add(((struct otlp *)context)->encoder, metric);
}

static void on_gathered(void *context, struct op_call *call, int error)
{
	struct otlp *otlp = context;

	(void)call;
	error = error < 0 ? error : otlp_encoder_finish(otlp->encoder, &otlp->requests);
	if (error < 0)
		drops_warn(otlp->core->drops, TOPIC, "cannot gather the metrics for OTLP: %s",
			   strerror(-error));
	end_query(otlp);
	send_next(otlp);
}

static int choose_users(struct otlp *otlp)
{
	const char *unknown = NULL;
	json_t *request = json_pack("{ss so}", "op", "prometheus", "uids",
				    audience_new(&otlp->core->config.otlp.users, &unknown));
	char why[REQUEST_WHY_SIZE];
	int r;

	request_done(&otlp->request);
	r = request ? request_from_json(request, &otlp->request, why) : -ENOMEM;
	json_decref(request);
	if (unknown)
		drops_warn(otlp->core->drops, "otlp users",
			   "users in [otlp]: there is no user \"%s\"", unknown);
	else if (otlp->core->config.otlp.users.n == 0 && otlp->core->dir.source == SHM_DIR_SYSTEM)
		drops_warn(otlp->core->drops, "otlp users",
			   "OTLP sends only the programs of the daemon's own user; for others, set "
			   "users in [otlp] to their names, or to all");
	return r;
}

/* A round that is going out goes on: to begin anew could starve its last requests. */
static void on_interval(evutil_socket_t fd, short what, void *context)
{
	struct otlp *otlp = context;

	(void)fd, (void)what;
	if (otlp->query || worker_is_busy(otlp->worker))
		return;
	end_round(otlp);
	otlp->encoder = otlp_encoder_new(otlp->request_size);
	if (otlp->encoder)
		otlp->query =
			query_start(otlp->backend, &op_metrics, &otlp->request,
				    (struct query_reader){ { on_metric, otlp }, on_gathered });
	if (!otlp->query)
		on_gathered(otlp, NULL, -ENOMEM);
}

static void stop(void *self)
{
	struct otlp *otlp = self;

	end_query(otlp);
	(void)event_del(otlp->interval);
	(void)event_del(otlp->retry);
	otlp->is_stale = true;
	otlp->post.is_cancelled = true;
	if (!worker_is_busy(otlp->worker))
		end_round(otlp);
}

static void reload(void *self)
{
	struct otlp *otlp = self;
	const struct config *config = &otlp->core->config;

	stop(otlp);
	drops_warn_clear(otlp->core->drops, TOPIC);
	drops_warn_clear(otlp->core->drops, "otlp users");
	otlp->request_size = REQUEST_SIZE;
	otlp->backoff_ns = 0;
	if (!*config->otlp.endpoint)
		return;
	if (choose_users(otlp) == 0)
		(void)daemon_set_timer(otlp->interval, config->otlp.interval);
	else
		drops_warn(otlp->core->drops, TOPIC, "OTLP is off for want of memory");
}

static int start(void *self)
{
	reload(self);
	return 0;
}

static void destroy(void *self)
{
	struct otlp *otlp = self;

	worker_free(otlp->worker);
	post_done(&otlp->post);
	otlp_requests_done(&otlp->requests);
	request_done(&otlp->request);
	if (otlp->interval)
		event_free(otlp->interval);
	if (otlp->retry)
		event_free(otlp->retry);
	free(otlp);
}

int otlp_add(const struct backend *backend)
{
	static const struct module module = {
		.start = start, .reload = reload, .stop = stop, .destroy = destroy
	};
	struct otlp *otlp = calloc(1, sizeof(*otlp));
	struct core *core = backend->core;

	if (!otlp)
		return log_error(-ENOMEM, "out of memory");
	otlp->backend = backend;
	otlp->core = core;
	otlp->interval = event_new(core->base, -1, EV_PERSIST, on_interval, otlp);
	otlp->retry = evtimer_new(core->base, on_retry, otlp);
	core_add(core, &module, otlp);
	drops_declare(core->drops, CAUSE);
	if (!otlp->interval || !otlp->retry ||
	    worker_new(core->base, &(struct worker_job){ "statd-otlp", run_post, on_posted, otlp },
		       &otlp->worker) < 0)
		return log_error(-ENOMEM, "cannot set up OTLP: %m");
	return 0;
}
