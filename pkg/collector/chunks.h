/* The call by which a watch's seconds arrive. */
#pragma once

#include "http/server.h"

void chunks_receive(struct http_exchange *exchange, void *context);
