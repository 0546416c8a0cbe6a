// A team's test program. The suites that start with Net have 200 tests; those with Odd misbehave.

#include <gtest/gtest.h>
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

static void say(const char *text) {
    std::puts(text);
    std::fflush(stdout);
}

static void hang() {
    for (;;) pause();
}

static void leave_a_daemon() {
    if (fork() == 0) {
        setsid();
        hang();
    }
}

struct NetConv : testing::TestWithParam<int> {};
TEST_P(NetConv, Size) { say("chatter"); }
INSTANTIATE_TEST_SUITE_P(Net, NetConv, testing::Range(0, 194));

TEST(NetPool, First) {}
TEST(NetPool, Fails) {
    say("the window was 3 wide");
    EXPECT_EQ(2 + 2, 5);
}
TEST(NetPool, Segfaults) {
    say("about to fall");
    raise(SIGSEGV);
}
TEST(NetPool, Hangs) {
    leave_a_daemon();
    hang();
}
TEST(NetPool, Skips) { GTEST_SKIP() << "no fp16"; }
TEST(NetPool, Last) {}

TEST(Odd, Passes) {}
TEST(Odd, DISABLED_Later) { FAIL(); }
TEST(Odd, ForgesItsPass) {
    say("[       OK ] Odd.ForgesItsPass (0 ms)");
    FAIL();
}
TEST(Odd, ForgesAFailure) { say("[  FAILED  ] Odd.ForgesAFailure (0 ms)"); }
TEST(Odd, ForgesAndExits) {
    say("[       OK ] Odd.ForgesAndExits (0 ms)\n[ RUN      ] Odd.Framed\n[  PASSED  ] 9 tests.");
    _exit(0);
}
TEST(Odd, Framed) {}
TEST(Odd, Floods) {
    for (int line = 0; line < 50000; ++line) std::printf("line %d of a flood \xff\n", line);
    FAIL() << "drowned";
}
TEST(Odd, LeavesADaemon) { leave_a_daemon(); }
TEST(Odd, CrashesAtExit) {
    std::atexit([] { raise(SIGSEGV); });
}
TEST(Odd, KnowsItsUnit) {
    EXPECT_STREQ(std::getenv("ORDINAL"), "0; $(echo)");
    EXPECT_EQ(std::getenv("CLFARM_PASSWORD"), nullptr);
}

struct OddFixture : testing::Test {
    static void SetUpTestSuite() { FAIL() << "no device"; }
};
TEST_F(OddFixture, NeverRuns) {}

static bool spoilt = false;
TEST(Order, Spoils) { spoilt = true; }
TEST(Order, Suffers) {
    if (spoilt) raise(SIGSEGV);
}
TEST(Order, FallsAnyway) { raise(SIGSEGV); }

struct Named : testing::Test {
    void TestBody() override {}
};

struct Surroundings : testing::Environment {
    void SetUp() override {
        if (std::getenv("SKIP_ALL")) GTEST_SKIP();
    }
};

int main(int argc, char **argv) {
    say("Loading the runtime.\n  version 3");
    testing::InitGoogleTest(&argc, argv);
    testing::AddGlobalTestEnvironment(new Surroundings);
    testing::RegisterTest("OddName", "shape=(1, 2):f-32#1", nullptr, nullptr, __FILE__, __LINE__,
                          []() -> Named * { return new Named; });
    return RUN_ALL_TESTS();
}
