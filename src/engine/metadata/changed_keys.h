/*
 * The record keys that a commit of ours has taken from a file group, and those that it has added.
 */
#pragma once

#include "engine/metadata/change.h"

/* The key lasts until this returns. */
typedef void (*KeySink)(void *arg, const ChangedSlice *slice, Slice key);

void slice_removed_keys(const TableChange *change, const ChangedSlice *slice, KeySink sink,
						void *arg);

/* Of a log, those that it only updates may be among them. */
void slice_added_keys(const TableChange *change, const ChangedSlice *slice, KeySink sink,
					  void *arg);
