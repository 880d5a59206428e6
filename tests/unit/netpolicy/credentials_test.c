#include "netpolicy/credentials/credentials.h"
#include "tests/unit/support.h"

#define HEX "3f9a1c7e5b2d8f4a6c0e9b1d7a3f5c8e"
#define MIXED "Zq7pL2xV9mK4tR8wB3nY6cJ1"

static bool is_taken_out(const char *text, const char *part, enum credential_search search) {
    AUTO_BUFFER struct buffer out = {0};
    credentials_remove(&(struct credentials){0}, slice_of(text), search, &out);
    return !strstr(buffer_string(&out), part);
}

Test(credentials, are_found_in_prose_and_settings) {
    static const char *const cases[][2] = {
        {"os.environ.get(\"ACME_API_KEY\", \"" HEX "\")", HEX},
        {"process.env.ACME_API_KEY || '" HEX "'", HEX},
        {"**API key:** `" HEX "`", HEX},
        {HEX "\n", HEX},
        {"Authorization: Basic " MIXED "+/x=", MIXED},
        {"curl https://api.telegram.org/bot7123456789:" MIXED "/send", MIXED},
        {"https://hooks.slack.com/services/T01234567/B01234567/" MIXED, MIXED},
        {"use hf_" MIXED " here", MIXED},
        {"curl -s -u ann:Winter24 https://a.test", "Winter24"},
        {"git clone https://" MIXED "@git.test/a", MIXED},
        {"postgres://app:Xk9#mQ2/vLp@db/app", "vLp"},
        {"app:Winter24@tcp(db:3306)/app", "Winter24"},
        {"mysql -u root -pWinter24 shop", "Winter24"},
        {"sshpass -p 'Winter24' ssh a", "Winter24"},
        {"{\"password\": \"Winter2025!\"}", "Winter"},
        {"export PGPASSWORD=correcthorsebattery", "horse"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (enum credential_search search = SEARCH_FILE; search <= SEARCH_SETTING; search++)
            cr_expect(is_taken_out(cases[i][0], cases[i][1], search), "%s", cases[i][0]);
}

Test(credentials, leave_code_and_names_alone) {
    static const char *const code[] = {"signature = toBase64(signature);",
                                       "const key = deDupeKeyMap[tag];",
                                       "token: k8sServiceAccountTokenProvider,",
                                       ("See commit " HEX "."),
                                       "exports.BetaTagKeyNotListError = keys.BetaTagKeyNotListError;",
                                       "PASSWORD=your-password-here"};
    static const char *const settings[] = {"Bash(npm run secret:rotate)",
                                           "docker login --password-stdin registry.example.test",
                                           "qwen3-30b-a3b-instruct-q4_k_m",
                                           "http://localhost:8080/pkg@1.0",
                                           "docker run -u 1000:1000 -p 80:80 a@sha256:" HEX,
                                           "curl -H \"Authorization: Bearer $TOKEN\"",
                                           "/nix/store/" HEX "-tool/bin"};
    for (size_t i = 0; i < COUNT_OF(code); i++)
        cr_expect_not(is_taken_out(code[i], code[i], SEARCH_PROSE), "%s", code[i]);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        cr_expect_not(is_taken_out(settings[i], settings[i], SEARCH_SETTING), "%s", settings[i]);
}

Test(credentials, a_short_known_value_counts_only_as_a_word) {
    AUTO_ARENA struct arena arena = {0};
    struct credentials credentials = {.arena = &arena};
    credentials_learn(&credentials, "12345678");
    cr_assert(credentials_are_in(&credentials, SLICE("log in with 12345678."), SEARCH_BINARY));
    cr_assert_not(credentials_are_in(&credentials, SLICE("0123456789abcdef"), SEARCH_BINARY));
}

Test(credentials, nearly_all_random_keys_look_random) {
    static const char letters[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    static const size_t alphabets[] = {16, 36, 62};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(alphabets); i++) {
        unsigned missed = 0;
        for (unsigned round = 0; round < 1000; round++) {
            char key[32];
            for (size_t at = 0; at < sizeof key; at++)
                key[at] = letters[random_below(&seed, alphabets[i])];
            missed += !word_looks_random((struct slice){key, sizeof key});
        }
        cr_expect_leq(missed, 10, "%u of 1000 keys from %zu letters", missed, alphabets[i]);
    }
}
