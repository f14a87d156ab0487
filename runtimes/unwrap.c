/* runtimes/unwrap.c: takes off what a terminal, a web page or a container's logger did to a line.
 */
#include "runtimes/parser.h"
#include "runtimes/scan.h"

#include <jansson.h>
#include <xxhash.h>

#define JOINED_MAX ((size_t)1024 * 1024)

/* Of Docker, the journal, Fluentd, Logstash and the clouds. */
static const char *const message_keys[] = { "log",	   "MESSAGE", "message", "msg",
					    "textPayload", "line",    "_raw",	 "@message" };
static const char *const sender_keys[] = { "_HOSTNAME",	     "_PID",	      "host",
					   "hostname",	     "pid",	      "container_id",
					   "container_name", "pod",	      "pod_name",
					   "kubernetes",     "logStreamName", "resource" };

/* Blanks no-break spaces, and takes out colours and the byte-order marks of joined files. */
static void clean(struct log_line *line)
{
	char *out = strpbrk(line->text, "\xc2\xe2\xef\033");

	if (!out)
		return;
	for (const char *in = out; *in;) {
		size_t colour =
			in[0] == '\033' && in[1] == '[' ? 2 + strspn(in + 2, "0123456789;") : 0;

		if (scan_word(&in, "\xc2\xa0") || scan_word(&in, "\xe2\x80\xaf"))
			*out++ = ' ';
		else if (colour && (in[colour] == 'm' || in[colour] == 'K'))
			in += colour + 1;
		else if (!scan_word(&in, "\xef\xbb\xbf"))
			*out++ = *in++;
	}
	*out = '\0';
	line->length = (size_t)(out - line->text);
}

static int hash_piece(const char *bytes, size_t size, void *hash)
{
	*(uint64_t *)hash = XXH3_64bits_withSeed(bytes, size, *(uint64_t *)hash);
	return 0;
}

/* Returns whether the line is a record with a message. */
static bool take_json(struct log_reader *reader, const char *text, bool *ret_is_whole)
{
	json_t *record = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
	const char *message = NULL;

	for (size_t i = 0; !message && i < sizeof(message_keys) / sizeof(*message_keys); i++)
		message = json_string_value(json_object_get(record, message_keys[i]));
	for (size_t i = 0; message && i < sizeof(sender_keys) / sizeof(*sender_keys); i++)
		(void)json_dump_callback(json_object_get(record, sender_keys[i]), hash_piece,
					 &reader->file.sender, JSON_ENCODE_ANY | JSON_SORT_KEYS);
	if (message) {
		buffer_add_text(&reader->file.unwrapped, message);
		/* Docker alone keeps the line end, so that a piece shows by having none. */
		*ret_is_whole = json_object_size(record) != 3 || strchr(message, '\n') ||
				!json_object_get(record, "log") ||
				!json_object_get(record, "stream") ||
				!json_object_get(record, "time");
	}
	json_decref(record);
	return message;
}

/* Kubernetes writes "TIME stdout F text", with P for a piece. */
static bool take_cri(struct log_reader *reader, const char *text, bool *ret_is_whole)
{
	int64_t time;

	if (!scan_date(&text, &time) ||
	    !(scan_word(&text, " stdout ") || scan_word(&text, " stderr ")) ||
	    (*text != 'F' && *text != 'P'))
		return false;
	*ret_is_whole = *text == 'F';
	buffer_add_text(&reader->file.unwrapped, text + 1 + (text[1] == ' '));
	return true;
}

bool log_unwrap(struct log_reader *reader, struct log_line *line)
{
	struct buffer *unwrapped = &reader->file.unwrapped;
	const char *record = strstr(line->text, "{\"");
	bool is_whole = true;

	reader->file.sender = 0;
	if (take_cri(reader, line->text, &is_whole) ||
	    (record && take_json(reader, record, &is_whole))) {
		if (!is_whole && unwrapped->size < JOINED_MAX && !reader->file.is_cut)
			return false;
		*line = (struct log_line){ unwrapped->data, unwrapped->size };
		unwrapped->size = 0;
	}
	clean(line);
	return true;
}
