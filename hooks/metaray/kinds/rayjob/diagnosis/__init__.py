"""Why an attempt has failed, from what Ray and the pods show. Where they show nothing, the cause is `Unknown`."""
