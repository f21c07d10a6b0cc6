/* A store's settings, and where each comes from. */
#pragma once

#include "base/cancel.h"
#include "base/json.h"

#include <stdbool.h>

/* White space around each value is ignored, and an empty value is none. */
struct store_config {
    const char *url; /* s3://bucket/prefix, gs://bucket/prefix, az://container/prefix, file:///x */
    const char *endpoint;
    const char *ca_pem; /* trusted in place of the system's roots */
    const char *proxy;  /* in place of the environment's */

    /* S3 */
    const char *region;
    const char *addressing; /* auto, path or virtual */
    const char *encryption; /* AES256, aws:kms or aws:kms:dsse */
    const char *kms_key;
    const char *access_key_id;
    const char *secret_access_key;
    const char *session_token;
    const char *role_arn;
    const char *web_identity_token_file;
    const char *sts_endpoint;
    const char *own_region; /* where this pod runs */
    const char *default_region;
    const char *pod_identity_url;
    const char *pod_identity_token_file;

    /* Google Cloud Storage */
    const char *gcs_access_key_id;
    const char *gcs_secret_access_key;
    const char *gcs_service_account_key; /* the JSON itself */
    const char *gcs_metadata_host;

    /* Azure Blob Storage */
    const char *azure_account;
    const char *azure_key;
    const char *azure_sas_token;
    const char *azure_client_id;
    const char *azure_tenant_id;
    const char *azure_token_file;
    const char *azure_authority;

    const json_t *secret;        /* for keys_read; must outlive the store. NULL: keys are fixed */
    bool workload_identity;      /* without it, Google's and Azure's are never asked */
    const struct cancel *cancel; /* ends calls and their retries; must outlive the store */
};

/* From the chart's `storage` values and the environment, whose strings it borrows. */
struct store_config store_config_read(const json_t *storage);

/* A copy that owns its strings, without their white space and with NULL for the empty ones. */
struct store_config store_config_trimmed(const struct store_config *config);
/* A new object with the keys as they are now, or NULL if no Secret is mounted. */
json_t *store_config_read_keys(const struct store_config *config);
/* A trimmed copy with those keys in place of its own, unless `keys` is NULL. */
struct store_config store_config_with_keys(const struct store_config *config, const json_t *keys);
void store_config_free(struct store_config *trimmed);
/* Refuses a chart value that a store of this scheme would ignore. */
int store_config_check(const struct store_config *trimmed, const char *scheme, struct error *err);
