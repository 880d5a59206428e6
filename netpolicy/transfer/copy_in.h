#pragma once

#include "netpolicy/transfer/transfer.h"

bool copy_in(struct transfer *transfer, struct error *error);
