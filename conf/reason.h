/* Why a request was refused or failed, and how that is told to the client. */
#pragma once

enum reason {
    REASON_NONE,
    REASON_NO_RULE,
    REASON_METHOD,
    REASON_DENY_RULE,
    REASON_DOT_SEGMENT,
    REASON_AMBIGUOUS_PATH,
    REASON_METHOD_OVERRIDE,
    REASON_TRACE,
    REASON_UPGRADE,
    REASON_GIT_REF,
    REASON_GRAPHQL_MUTATION,
    REASON_MCP_TOOL,
    REASON_UNREADABLE_BODY,
    REASON_HOST_MISMATCH,
    REASON_NON_PUBLIC_ADDRESS,
    REASON_METADATA_ADDRESS,
    REASON_OWN_LISTENER,
    REASON_PLAINTEXT_SECRET,
    REASON_BROWSER,
    REASON_TOKEN,
    REASON_MALFORMED,
    REASON_NO_TARGET,
    REASON_NOT_HTTP,
    REASON_CLIENT_TLS,
    REASON_HEAD_TOO_LARGE,
    REASON_URL_TOO_LONG,
    REASON_CLIENT_TIMEOUT,
    REASON_CLIENT_GONE,
    REASON_ACCESS_ENDED,
    REASON_RULE_REMOVED,
    REASON_BODY_TOO_LARGE,
    REASON_UNSIGNABLE,
    REASON_RATE,
    REASON_CONCURRENT,
    REASON_OVER_BUDGET,
    REASON_SOCKETS,
    REASON_NEW_NAMES,
    REASON_REFUSAL_FLOOD,
    REASON_SECRET,
    REASON_AUDIT,
    REASON_DNS,
    REASON_CONNECT,
    REASON_PARENT,
    REASON_ORIGIN_TLS,
    REASON_ORIGIN_CLOSED,
    REASON_ORIGIN_MALFORMED,
    REASON_ORIGIN_ENCODING,
    REASON_ORIGIN_TIMEOUT,
    REASON_COUNT,
};

struct reason_info {
    unsigned status;
    const char *name;         /* the audit log's `reason` */
    const char *code;         /* the JSON refusal's `code` */
    const char *proxy_status; /* an error type of RFC 9209 */
    const char *cause;
    const char *advice;
};

extern const struct reason_info reasons[REASON_COUNT];
