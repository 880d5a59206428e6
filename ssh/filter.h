/* The process that a sandbox takes for its ssh-agent. It can open no file and make no connection.
 *
 *   filter                  launcher                  keeper
 *   CONTROL_SIGNING   -->   CONTROL_SIGNING     -->   writes the audit line
 *                     <--   CONTROL_AUDITED     <--
 *
 * The launcher's answer brings a new connection to the real agent if the signature may be made. So each use
 * of the agent has its line in the log first. The filter has one request open at a time. */
#pragma once

/* Its descriptors, counted from CONTROL_INHERITED_DESCRIPTOR. */
enum {
    SSH_FILTER_LAUNCHER, /* gets CONTROL_DONE once the filter is confined */
    SSH_FILTER_LISTENER,
    SSH_FILTER_PERMITS,
    SSH_FILTER_DESCRIPTOR_COUNT,
};

_Noreturn void ssh_filter_run(void);
