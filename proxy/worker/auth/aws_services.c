/* The operations that the `aws` preset signs. One that AWS adds is withheld until it is listed here. Left out
 * are those that set a resource's policy, deliver or export to a place of the caller's choice, pass a role,
 * or run an agent's code. */
#include "proxy/worker/auth/aws.h"

#define READS "Describe* Get* List* "
#define UPKEEP "Delete* Stop* Tag* Untag* "

static const struct aws_service services[] = {
    {"dynamodb", AWS_JSON, READS "BatchGetItem Query Scan SearchVectors TransactGetItems",
     UPKEEP "PutItem UpdateItem BatchWriteItem TransactWriteItems *ExecuteStatement ExecuteTransaction "
            "CreateTable UpdateTable UpdateTimeToLive CreateBackup UpdateContinuousBackups RestoreTable*"},
    {"sqs", AWS_JSON | AWS_FORM, READS "ReceiveMessage",
     UPKEEP
     "SendMessage* ChangeMessageVisibility* CreateQueue PurgeQueue SetQueueAttributes *MessageMoveTask"},
    {"sns", AWS_FORM, READS "CheckIfPhoneNumberIsOptedOut", UPKEEP "Publish* CreateTopic Unsubscribe"},
    {"kinesis", AWS_JSON, READS "SubscribeToShard",
     UPKEEP
     "PutRecord* CreateStream MergeShards SplitShard UpdateShardCount UpdateStreamMode *StreamConsumer "
     "*StreamRetentionPeriod AddTagsToStream RemoveTagsFromStream"},
    /* Describe* is left out, because Firehose's description of a stream includes the destination's token. */
    {"firehose", AWS_JSON, "List*", UPKEEP "PutRecord*"},
    {"logs", AWS_JSON, READS "FilterLogEvents StartQuery Test*",
     UPKEEP
     "PutLogEvents CreateLogGroup CreateLogStream PutRetentionPolicy PutMetricFilter PutQueryDefinition"},
    /* Writing alarms is left out, because an alarm's actions can run functions and stop machines. */
    {"monitoring", AWS_JSON | AWS_FORM | AWS_CBOR, READS, UPKEEP "PutMetricData PutDashboard"},
    {"comprehend", AWS_JSON, READS, UPKEEP "Detect* BatchDetect* ClassifyDocument ContainsPiiEntities"},
    {"rekognition", AWS_JSON, READS,
     UPKEEP "Detect* Search* CompareFaces IndexFaces RecognizeCelebrities CreateCollection CreateUser "
            "AssociateFaces DisassociateFaces Start*"},
    {"textract", AWS_JSON, READS, UPKEEP "Analyze* Detect* Start*"},
    {"transcribe", AWS_JSON, READS, UPKEEP "Start* Create*Vocabulary* Update*Vocabulary*"},
    {"translate", AWS_JSON, READS, UPKEEP "Translate* ImportTerminology"},
    {"bedrock", .writes = "/model/* /openai/* /guardrail* /knowledgebases/* /retrieveAndGenerate* /rerank "
                          "/generateQuery /optimize-prompt"},
    {"sagemaker", .writes = "/endpoints/*"},
    {"polly", .writes = "/v1/speech /v1/lexicons/*"},
};

const struct aws_service *aws_service_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (strcmp(services[i].name, name) == 0)
            return &services[i];
    return NULL;
}
