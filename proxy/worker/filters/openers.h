/* Each filter's opener. The filter's file says what it does. */
#pragma once

#include "proxy/worker/filters/filter.h"

filter_opener decode_filter_open;
filter_opener grpc_filter_open;
filter_opener websocket_reader_open;
filter_opener mcp_filter_open;
filter_opener meter_filter_open;
filter_opener mask_filter_open;
filter_opener websocket_writer_open;
filter_opener field_mask_filter_open;
filter_opener range_filter_open;
