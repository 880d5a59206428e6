/* A push over git's smart HTTP protocol starts with its commands (gitprotocol-pack(5)). Only those are read;
 * the pack behind them streams. */
#include "base/memory.h"
#include "base/utf8.h"
#include "proxy/worker/inspect/inspection.h"

#define ZLIB_CONST
#include <string.h>
#include <zlib.h>

enum {
    LENGTH_SIZE = 4,
    REF_LIMIT = 1024,
    BAND_SIZE = 990, /* fits the 1000-byte packets of `side-band`, and so also `side-band-64k` */
    /* JGit compresses a request only if it fits JGit's buffer, which has this size. */
    INFLATED_LIMIT = 1024 * 1024,
    INFLATE_STEP = 16 * 1024,
    GZIP_WINDOW = 16 + MAX_WBITS,
};

struct change {
    struct slice ref;
    bool deletes;
    struct slice capabilities;
    struct slice old;
    struct slice new;
};

static bool contains(struct slice text, const char *part) {
    return text.length && memmem(text.data, text.length, part, strlen(part));
}

/* Reads the four hex digits that start a line. Returns 0 for a flush packet, and SIZE_MAX if they are
 * invalid. */
static size_t read_length(struct slice text) {
    size_t length = 0;
    for (size_t i = 0; i < LENGTH_SIZE; i++) {
        if (ascii_hex_value(text.data[i]) < 0)
            return SIZE_MAX;
        length = length * 16 + (size_t)ascii_hex_value(text.data[i]);
    }
    return length && length <= LENGTH_SIZE ? SIZE_MAX : length;
}

/* The caller has checked that the lines are whole. */
static struct slice take_line(struct slice *lines) {
    size_t length = read_length(*lines);
    struct slice line = slice_skip(slice_first(*lines, length), LENGTH_SIZE);
    *lines = slice_skip(*lines, length);
    line.length -= slice_ends_with(line, SLICE("\n"));
    return line;
}

static bool is_object_id(struct slice text) {
    for (size_t i = 0; i < text.length; i++)
        if (ascii_hex_value(text.data[i]) < 0)
            return false;
    return text.length == 40 || text.length == 64;
}

static bool is_no_object(struct slice id) {
    return !slice_take_word(&id, "0").length;
}

static bool is_ref(struct slice ref) {
    for (size_t i = 0; i < ref.length; i++)
        if (ascii_is_control(ref.data[i]) || strchr(" \\", ref.data[i]))
            return false;
    return ref.length && ref.length <= REF_LIMIT && !contains(ref, "..") && !contains(ref, "//") &&
           !contains(ref, "/.");
}

/* A `shallow` line changes nothing, and has no ref. */
static bool read_change(struct slice line, struct change *change) {
    struct slice command = slice_take_until(&line, 0);
    struct slice old = slice_take_until(&command, ' ');
    struct slice new = slice_take_until(&command, ' ');
    *change = (struct change){command, is_no_object(new), line, old, new};
    if (slice_equals(old, SLICE("shallow")))
        return is_object_id(new) && !command.length && !line.length;
    return is_object_id(old) && is_object_id(new) && is_ref(command);
}

static const char *objection(const struct body_rules *rules, const struct change *change,
                             bool may_have_options) {
    /* Push options can make a server open a merge request and merge it, which changes another ref. */
    if (may_have_options && contains(change->capabilities, "push-options"))
        return "push options are not allowed";
    if (change->deletes)
        return patterns_match_name(&rules->deletes, change->ref)
                   ? NULL
                   : "the policy does not allow deleting this ref";
    return patterns_match_name(&rules->names, change->ref) ? NULL
                                                           : "the policy does not allow pushing to this ref";
}

static void note_change(struct inspection *inspection, const struct change *change) {
    const struct body_rules *rules = inspection->rules;
    bool asks = inspection->asks_about_all || patterns_match_name_in_any_case(&rules->asked, change->ref) ||
                (change->deletes && patterns_match_name_in_any_case(&rules->asked_deletes, change->ref));
    AUTO_FREE char *ids =
        change->deletes ? memory_format(", now at %.*s", SLICE_ARGS(change->old))
        : is_no_object(change->old)
            ? memory_format(", a new ref, at %.*s", SLICE_ARGS(change->new))
            : memory_format(", from %.*s to %.*s", SLICE_ARGS(change->old), SLICE_ARGS(change->new));
    actions_add(&inspection->actions, asks, change->deletes ? "delete" : "push to", change->ref, ids);
    inspection->actions.says_all = true;
}

static void append_line(struct buffer *out, struct slice start, struct slice rest) {
    buffer_append_format(out, "%04zx", LENGTH_SIZE + start.length + rest.length);
    buffer_append(out, start);
    buffer_append(out, rest);
}

static void append_banded(struct buffer *out, struct slice band, struct slice text) {
    for (struct slice piece; (piece = slice_first(text, BAND_SIZE)).length;
         text = slice_skip(text, piece.length))
        append_line(out, band, piece);
}

static void write_answer(struct inspection *inspection, struct slice report, struct slice capabilities) {
    inspection->answer_type = "application/x-git-receive-pack-result";
    if (!contains(capabilities, "side-band")) {
        buffer_append(&inspection->answer, report);
        return;
    }
    AUTO_BUFFER struct buffer advice = {0};
    if (inspection->reason) {
        buffer_append(&advice, SLICE("credproxy: this sandbox may push to"));
        vector_each (name, &inspection->rules->names)
            buffer_append_format(&advice, " %s", *name);
        buffer_append(&advice, inspection->rules->names.count ? SLICE("\n") : SLICE(" no ref\n"));
    }
    append_banded(&inspection->answer, SLICE("\2"), buffer_slice(&advice));
    append_banded(&inspection->answer, SLICE("\1"), report);
    buffer_append(&inspection->answer, SLICE("0000"));
}

/* Prepares the answer that refuses each of the commands, which have been read once already. */
static void report_refusal(struct inspection *inspection, struct slice lines, bool may_have_options) {
    AUTO_BUFFER struct buffer report = {0};
    struct slice capabilities = SLICE("");
    const char *otherwise = inspection->reason ? "another part of this push was refused"
                                               : "this push needs approval, and did not get it";
    if (inspection->actions.are_too_many)
        otherwise = "one question cannot show so many refs; push fewer at once";
    append_line(&report, SLICE("unpack ok\n"), SLICE(""));
    for (struct change change; lines.length;) {
        if (!read_change(take_line(&lines), &change) || !change.ref.length)
            continue;
        capabilities = capabilities.length ? capabilities : change.capabilities;
        const char *problem = objection(inspection->rules, &change, may_have_options);
        AUTO_FREE char *line =
            memory_format("%.*s credproxy: %s\n", SLICE_ARGS(change.ref), problem ? problem : otherwise);
        append_line(&report, SLICE("ng "), slice_of(line));
    }
    buffer_append(&report, SLICE("0000"));
    if (contains(capabilities, "report-status"))
        write_answer(inspection, buffer_slice(&report), capabilities);
}

static void check_commands(struct inspection *inspection, struct slice lines, bool may_have_options) {
    struct change change;
    for (struct slice rest = lines; rest.length;) {
        if (!read_change(take_line(&rest), &change)) {
            inspection_doubt(inspection, "it is a signed push, or a command in it is malformed");
            return;
        }
        if (change.ref.length && objection(inspection->rules, &change, may_have_options))
            inspection_refuse(inspection, REASON_GIT_REF, change.ref);
        else if (change.ref.length && inspection_may_ask(inspection))
            note_change(inspection, &change);
    }
    if (inspection->reason || inspection_asks(inspection))
        report_refusal(inspection, lines, may_have_options);
}

/* True if the path has no character or escape that a server could read as the end of the path, or as the
 * start of a query. */
static bool is_plain_path(struct slice sent) {
    AUTO_FREE char *text = memory_format("%.*s", SLICE_ARGS(sent));
    for (size_t i = 0; i + 2 < sent.length; i++)
        if (text[i] == '%' && text[i + 1] == '2' && slice_has(SLICE("ef"), ascii_lower(text[i + 2])))
            return false;
    struct slice path = {text, percent_decode(text, sent.length)};
    for (size_t i = 0; i < path.length; i++)
        if (!(text[i] & 0x80) && !slice_is_word((struct slice){text + i, 1}, "/-._~+@ (),!'"))
            return false;
    return utf8_is_valid(path);
}

/* Returns false for a push, whose body must be read. Besides pushes, only reads, fetches and LFS pass,
 * because any other write could change refs by another protocol. */
static bool decide_by_head(struct inspection *inspection) {
    const struct message *request = inspection->request;
    struct slice sent = inspection->url->path;
    AUTO_FREE char *text = memory_format("%.*s", SLICE_ARGS(sent));
    struct slice path = {text, percent_decode(text, percent_decode(text, sent.length))};
    ascii_make_upper(text, path.length);
    bool only_reads =
        slice_equals(request->method, SLICE("GET")) || slice_equals(request->method, SLICE("HEAD"));
    if (contains(path, "GIT-RECEIVE-PACK") && request->has_body)
        return false;
    bool is_known = slice_ends_with(sent, SLICE("/git-upload-pack")) || contains(sent, ".git/info/lfs/") ||
                    contains(sent, ".git/gitlab-lfs/") ||
                    slice_ends_with(sent, SLICE("/info/lfs/objects/batch"));
    if (!only_reads && !(is_known && is_plain_path(sent)))
        inspection_doubt(inspection, "it writes, and is neither git's smart protocol nor LFS");
    return true;
}

/* `scanned` is the offset up to which the lines are known to be whole. Returns false if more of the body is
 * needed to decide. */
static bool read_push(struct inspection *inspection, struct slice text, size_t *scanned, bool is_whole) {
    size_t length = 1;
    while (length != SIZE_MAX && text.length - *scanned >= LENGTH_SIZE) {
        length = read_length(slice_skip(text, *scanned));
        if (!length) {
            /* go-git announces push-options whenever the server offers them, and then sends an empty list.
             * So the next packet tells whether there are any. */
            struct slice lines = slice_first(text, *scanned);
            struct slice next = slice_first(slice_skip(text, *scanned + LENGTH_SIZE), LENGTH_SIZE);
            if (next.length < LENGTH_SIZE && !is_whole && contains(lines, "push-options"))
                return false;
            check_commands(inspection, lines, !slice_equals(next, SLICE("0000")));
            return true;
        }
        if (length > text.length - *scanned)
            break;
        *scanned += length;
    }
    if (length == SIZE_MAX || is_whole)
        inspection_doubt(inspection, "it is not a list of git commands");
    return inspection->reason != REASON_NONE;
}

/* The commands must lie in the first gzip member, since servers differ on any further one. */
static bool read_compressed_push(struct inspection *inspection, struct slice body, bool is_whole) {
    AUTO_BUFFER struct buffer text = {0};
    z_stream inflater = {.next_in = (const Bytef *)body.data, .avail_in = (uInt)body.length};
    memory_require(inflateInit2(&inflater, GZIP_WINDOW) == Z_OK ? &inflater : NULL);
    size_t scanned = 0;
    bool is_decided = false;
    while (!is_decided && !inflater.avail_out && buffer_length(&text) < INFLATED_LIMIT) {
        inflater.next_out = (Bytef *)buffer_reserve(&text, INFLATE_STEP);
        inflater.avail_out = INFLATE_STEP;
        int result = inflate(&inflater, Z_SYNC_FLUSH);
        buffer_commit(&text, INFLATE_STEP - inflater.avail_out);
        bool has_ended = inflater.avail_out && (is_whole || (result != Z_OK && result != Z_BUF_ERROR));
        is_decided = read_push(inspection, buffer_slice(&text), &scanned, has_ended);
    }
    inflateEnd(&inflater);
    if (!is_decided && buffer_length(&text) == INFLATED_LIMIT)
        inspection_refuse(inspection, REASON_BODY_TOO_LARGE, SLICE("1 MiB of commands in a compressed push"));
    /* A small compressed body must not make us hold a long answer, so such a push gets the usual refusal. */
    if (scanned > INFLATE_STEP)
        buffer_free(&inspection->answer);
    return is_decided || inspection->reason;
}

bool inspect_git(struct inspection *inspection, struct slice body, bool is_whole) {
    if (!inspection->scanned && decide_by_head(inspection))
        return true;
    const struct fields *fields = &inspection->request->fields;
    const struct field *encoding = fields_find(fields, FIELD_CONTENT_ENCODING, NULL);
    bool is_gzip = encoding && slice_equals_any_case(encoding->value, SLICE("gzip"));
    if (encoding && (fields_find(fields, FIELD_CONTENT_ENCODING, encoding) ||
                     !(is_gzip || slice_equals_any_case(encoding->value, SLICE("identity"))))) {
        inspection_doubt(inspection, "it has a Content-Encoding other than gzip");
        return true;
    }
    if (!is_gzip)
        return read_push(inspection, body, &inspection->scanned, is_whole);
    /* Inflated text is not kept between calls, because the sandbox is charged only for the bytes that it
     * sent. Each attempt therefore inflates from the start. Trying only when the body has doubled keeps that
     * linear. */
    if (!is_whole && body.length < 2 * inspection->scanned && body.length < INSPECTED_SIZE_LIMIT)
        return false;
    inspection->scanned = body.length;
    return read_compressed_push(inspection, body, is_whole);
}
