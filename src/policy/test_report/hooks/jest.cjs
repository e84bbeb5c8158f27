
// Jest. `--reporters` would replace the owner's reporters, so this adds one to the resolved configuration.

function installJestHook() {
  // Jest loads a reporter by path, and this file is already in the module cache.
  module.exports = createJestReporterClass();
  interceptRequire((request, exports) => {
    if (request !== 'jest-config' || typeof exports?.readConfigs !== 'function') return exports;
    const readConfigs = async (/** @type {unknown[]} */ ...values) => addJestReporter(await exports.readConfigs(...values));
    return Object.defineProperty({ ...exports, readConfigs }, '__esModule', { value: true });
  });
}

/**
 * @param {{ globalConfig: any }} configs
 * @returns {{ globalConfig: any }}
 */
function addJestReporter(configs) {
  const { globalConfig } = configs;
  if (!process.env.TAKIM_TEST_CAPTURE || !globalConfig) return configs;
  const reporters = [...(globalConfig.reporters ?? [['default', {}]]), [__filename, {}]];
  const bail = isKeepGoing ? 0 : globalConfig.bail;
  return { ...configs, globalConfig: Object.freeze({ ...globalConfig, reporters, bail }) };
}

/** @returns {Function} */
function createJestReporterClass() {
  /** @param {any} file The results of one test file. */
  const writeFileResults = (file) => {
    if (file.testExecError && file.testResults.length === 0) writeRecord({ event: 'load_error', runner: 'jest' });
    for (const test of file.testResults) {
      const isExpectedFailure = test.failing && test.status === 'passed';
      const status = ['passed', 'failed'].includes(test.status) && !isExpectedFailure ? test.status : 'skipped';
      writeTest('jest', file.testFilePath, [...test.ancestorTitles, test.title], status, test.failureMessages?.[0]);
    }
  };
  return class TakimReporter {
    onRunStart() {
      this.endRun = beginTopLevelRun();
      if (this.endRun) writeRecord({ event: 'run', runner: 'jest' });
    }

    /** @type {(test: unknown, file: unknown) => void} */
    onTestResult(_test, file) {
      if (this.endRun) ignoreErrors(writeFileResults)(file);
    }

    onRunComplete() {
      this.endRun?.();
    }
  };
}
