// The page's own tools.

export const describeTools = (tools) =>
  tools.map(({ name, description, parameters }) => ({ type: "function", name, description, parameters }));

// The items that answer a response's function calls. A tool that throws tells the agent why.
export function runTools(tools, response) {
  const answer = async ({ name, call_id, arguments: given }) => {
    let output;
    try {
      const result = await tools.find((tool) => tool.name === name).run(JSON.parse(given || "{}"));
      output = typeof result === "string" ? result : (JSON.stringify(result) ?? "Done.");
    } catch (error) {
      output = `The tool failed: ${error?.message ?? error}`;
    }
    return { type: "function_call_output", call_id, output };
  };
  const isOurs = (item) => item.type === "function_call" && tools.some((tool) => tool.name === item.name);
  return Promise.all(response.output.filter(isOurs).map(answer));
}
