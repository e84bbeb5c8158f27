
// Vitest. `--reporter` would replace the owner's reporters, so this observes the method that calls all of them.

function installVitestHook() {
  const hooks = Module.registerHooks({
    resolve(specifier, context, resolveNext) {
      const resolution = resolveNext(specifier, context);
      // The package exports the class `Vitest` only as a type, but this chunk exports its value.
      if (/\/vitest\/dist\/chunks\/cli-api\.[^/]*js$/.test(resolution.url)) {
        hooks.deregister();
        setImmediate(() => import(resolution.url).then(observeVitestClass).catch(() => {}));
      }
      return resolution;
    },
  });
}

/** @param {Record<string, any>} chunk */
function observeVitestClass(chunk) {
  const { prototype } = Object.values(chunk).find((value) => value?.name === 'Vitest');
  const { report } = prototype;
  /** @type {WeakMap<object, (() => void) | undefined>} */
  const endRunByInstance = new WeakMap();

  /** @type {(vitest: any, event: string, subject: any) => void} */
  const observeEvent = (vitest, event, subject) => {
    if (event === 'onInit') endRunByInstance.set(vitest, beginTopLevelRun());
    const endRun = endRunByInstance.get(vitest);
    if (!endRun) return;
    if (event === 'onTestRunStart') {
      writeRecord({ event: 'run', runner: 'vitest' });
      if (isKeepGoing) for (const { config } of [vitest, ...vitest.projects]) config.bail = 0;
    } else if (event === 'onTestModuleEnd') {
      writeVitestModule(subject);
    }
  };

  prototype.report = function observeAndReport(event, ...values) {
    ignoreErrors(observeEvent)(this, event, values[0]);
    return report.call(this, event, ...values);
  };
}

/** @param {any} testModule */
function writeVitestModule(testModule) {
  const tests = [...testModule.children.allTests()];
  if (tests.length === 0 && testModule.errors().length > 0) writeRecord({ event: 'load_error', runner: 'vitest' });
  for (const test of tests) {
    const { state, errors = [] } = test.result();
    const names = [test.name];
    let hookError = testModule.errors()[0];
    for (let suite = test.parent; suite.type === 'suite'; suite = suite.parent) {
      names.unshift(suite.name);
      hookError ??= suite.errors()[0];
    }
    if (test.project.name) names.unshift(`[${test.project.name}]`);
    // Vitest calls a test skipped if its `beforeAll` hook failed.
    const hasFailed = state === 'failed' || (state === 'skipped' && hookError && test.options.mode === 'run');
    const hasPassed = state === 'passed' && !test.options.fails;
    const status = hasFailed ? 'failed' : hasPassed ? 'passed' : 'skipped';
    writeTest('vitest', testModule.moduleId, names, status, errors[0] ?? hookError);
  }
}
