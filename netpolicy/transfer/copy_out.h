#pragma once

#include "netpolicy/transfer/transfer.h"

bool copy_out(struct transfer *transfer, struct error *error);
